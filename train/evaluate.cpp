// The validation loop.
#include <gradus/train/evaluate.hpp>

#include <gradus/autograd/mode.hpp>
#include <gradus/lib/core/random.hpp>
#include <gradus/nn/modes.hpp>

#include <algorithm>
#include <cmath>

namespace gradus::train {
namespace {

using detail::Score;

/// One pass. The loss comes first in the scores and in `substitutes`, and then each metric.
std::vector<Score> score_pass(const data::DataLoader& source, const Objective& objective,
                              const Metrics& metrics, Replicas& replicas,
                              const std::vector<std::vector<double>>& substitutes) {
  const GeneratorGuard same_draws;
  data::DataLoader loader = source.restarted();
  replicas.shard(loader);
  std::vector<Score> scores(1 + metrics.size());
  for (const data::Batch& batch : loader) {
    const int64_t rows = loader.local_batch_size();
    if (rows == 0) continue;
    ops::LossObserver loss(substitutes[0]);
    const Outcome outcome = detail::checked_outcome(objective, batch);
    scores[0] += Score::of_batch(outcome.loss, rows, loss);
    for (std::size_t i = 1; const auto& [name, metric] : metrics) {
      if (!metric) fail("evaluate: the metric '", name, "' is empty");
      if (!outcome.outputs.defined())
        fail("evaluate: for the metric '", name, "' the objective must return Outcome(loss, outputs)");
      ops::LossObserver observer(substitutes[i]);
      observer.ignore_index = loss.ignore_index;
      scores[i++] += Score::of_batch(metric(outcome.outputs, batch.targets), rows, observer);
    }
  }
  for (Score& score : scores) score = replicas.total(score);
  return scores;
}

}  // namespace

Outcome detail::checked_outcome(const Objective& objective, const data::Batch& batch) {
  if (!objective) fail("train: the objective is empty");
  Outcome outcome = objective(batch);
  if (!outcome.loss.defined()) fail("train: the loss is an undefined tensor");
  if (outcome.loss.numel() != 1)
    fail("train: expected the batch's mean loss, got shape ", outcome.loss.shape());
  return outcome;
}

Scores detail::evaluate(nn::Module& model, const data::DataLoader& source, const Objective& objective,
                        const EvaluateOptions& options) {
  Replicas alone;
  Replicas& replicas = options.replicas != nullptr ? *options.replicas : alone;
  replicas.share_buffers();
  const nn::EvalGuard eval_mode(model);
  const NoGrad no_grad;

  std::vector<std::vector<double>> substitutes(1 + options.metrics.size());
  std::vector<Score> sums = score_pass(source, objective, options.metrics, replicas, substitutes);
  if (sums[0].rows == 0) fail("evaluate: the loader has no batch");
  if (sums[0].is_empty()) fail("evaluate: the loss ignores every target");
  std::ranges::transform(sums, substitutes.begin(), &Score::substitutes);
  if (!std::ranges::all_of(substitutes, std::ranges::empty))
    sums = score_pass(source, objective, options.metrics, replicas, substitutes);

  Scores scores{.loss = sums[0].value()};
  for (std::size_t i = 1; const auto& metric : options.metrics) {
    const Score& sum = sums[i++];
    scores.metrics[metric.first] = sum.is_empty() ? NAN : sum.value();
  }
  return scores;
}

}  // namespace gradus::train
