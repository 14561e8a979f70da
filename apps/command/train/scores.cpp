// Computes the scores of a regression or a classification.

#include <gradus/apps/command/train/scores.hpp>

#include <fmt/format.h>

#include <cmath>

#include <gradus/apps/support/text.hpp>
#include <gradus/autograd/autograd.hpp>
#include <gradus/data/loader.hpp>
#include <gradus/train/evaluate.hpp>

namespace gradus::apps {
namespace {

Table regression_scores(const std::vector<train::Field>& targets, const Tensor& outputs,
                        const Tensor& expected) {
  Table table{{"", "model", "always the mean"}};
  for (int64_t i = 0; i < std::ssize(targets); ++i) {
    // The standardized target's training mean is 0.
    const Tensor truth = expected.select(1, i).to(DType::f64) * targets[i].scale;
    const Tensor error = outputs.select(1, i).to(DType::f64) * targets[i].scale - truth;
    const auto add = [&](const char* name, const auto& score) {
      table.rows.push_back({join(name, " of ", train::describe(targets[i].column)), rounded(score(error)),
                            rounded(score(truth))});
    };
    add("RMSE", [](const Tensor& e) { return std::sqrt(mean(square(e)).item()); });
    add("MAE", [](const Tensor& e) { return mean(abs(e)).item(); });
  }
  return table;
}

Table classification_scores(const Tensor& logits, const Tensor& labels, const Tensor& training_labels) {
  std::vector<float> counts(logits.size(1));
  for (const int64_t label : training_labels.values<int64_t>()) ++counts[label];
  const Tensor prior = log(tensor(counts)).unsqueeze(0).expand(logits.shape());
  const auto accuracy = [&](const Tensor& x) {
    return fmt::format("{:.1f}%", 100 * train::accuracy(x, labels).item());
  };
  const auto log_loss = [&](const Tensor& x) { return rounded(cross_entropy(x, labels).item()); };
  return {{"", "model", "by the classes' shares"},
          {{"accuracy", accuracy(logits), accuracy(prior)}, {"log loss", log_loss(logits), log_loss(prior)}}};
}

}  // namespace

Table held_out_scores(const train::TabularModel& model, const data::TensorDataset& training,
                      const data::TensorDataset& test) {
  const NoGrad no_grad;
  std::vector<Tensor> blocks;
  for (const data::Batch& batch : data::DataLoader(test, {.batch_size = 4096}))
    blocks.push_back(model.network.forward(batch.inputs));
  return model.preprocessing.task == train::Task::regression
             ? regression_scores(model.preprocessing.targets, cat(blocks), test.targets())
             : classification_scores(cat(blocks), test.targets(), training.targets());
}

}  // namespace gradus::apps
