#include <gradus/train/evaluate.hpp>

#include <gradus/autograd/mode.hpp>
#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/reductions.hpp>
#include <gradus/lib/core/random.hpp>

namespace gradus::train {
namespace {

/// Eval mode for a scope, which leaves no trace on training.
class Interlude {
 public:
  explicit Interlude(nn::Module& model) {
    for (const nn::NamedModule& named : model.named_modules())
      modes_.emplace_back(named.module, named.module->is_training());
    model.eval();
  }
  Interlude(const Interlude&) = delete;
  Interlude& operator=(const Interlude&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): these modules were walked a moment ago
  ~Interlude() {
    for (const auto& [module, training] : modes_) {
      if (module->is_training() != training) module->train(training);
    }
  }

 private:
  GeneratorGuard generator_;
  std::vector<std::pair<nn::Module*, bool>> modes_;  // Parents first.
};

}  // namespace

Outcome detail::checked_outcome(const Objective& objective, const data::Batch& batch) {
  if (!objective) fail("train: the objective is empty");
  Outcome outcome = objective(batch);
  if (!outcome.loss.defined()) fail("train: the loss is an undefined tensor");
  if (outcome.loss.numel() != 1)
    fail("train: expected the batch's mean loss, got shape ", outcome.loss.shape());
  return outcome;
}

Tensor accuracy(const Tensor& logits, const Tensor& labels) {
  if (logits.dim() < 2 || logits.shape().erased(1) != labels.shape()) {
    fail("accuracy: expected logits [N, C, ...] and labels [N, ...], got shapes ", logits.shape(), " and ",
         labels.shape());
  }
  return mean((argmax(logits, 1) == labels).to(DType::f64));
}

Scores detail::evaluate(nn::Module& model, const data::DataLoader& source, const Objective& objective,
                        const EvaluateOptions& options) {
  Replicas alone;
  Replicas& replicas = options.replicas != nullptr ? *options.replicas : alone;
  data::DataLoader loader = source.restarted();
  replicas.shard(loader);
  replicas.share_buffers();
  const Interlude interlude(model);
  const NoGrad no_grad;

  std::vector<double> sums(2 + options.metrics.size());  // Of the rows, the loss and each metric.
  for (const data::Batch& batch : loader) {
    const auto rows = static_cast<double>(loader.local_batch_size());
    if (rows == 0) continue;
    const Outcome outcome = detail::checked_outcome(objective, batch);
    auto sum = sums.begin();
    *sum++ += rows;
    *sum++ += rows * outcome.loss.item();
    for (const auto& [name, metric] : options.metrics) {
      if (!metric) fail("evaluate: the metric '", name, "' is empty");
      if (!outcome.outputs.defined())
        fail("evaluate: for the metric '", name, "' the objective must return Outcome(loss, outputs)");
      *sum++ += rows * metric(outcome.outputs, batch.targets).item();
    }
  }
  replicas.sum(sums);
  if (sums[0] == 0) fail("evaluate: the loader has no batch");

  Scores scores{.loss = sums[1] / sums[0]};
  auto sum = sums.begin() + 2;
  for (const auto& metric : options.metrics) scores.metrics[metric.first] = *sum++ / sums[0];
  return scores;
}

}  // namespace gradus::train
