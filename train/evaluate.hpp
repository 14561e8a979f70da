#pragma once

#include <gradus/nn/module.hpp>
#include <gradus/train/replicas.hpp>

namespace gradus::train {

/// A batch's mean loss, and the model's outputs if metrics are to be taken of them.
struct Outcome {
  Outcome(Tensor mean_loss, Tensor model_outputs = {})
      : loss(std::move(mean_loss)), outputs(std::move(model_outputs)) {}

  Tensor loss, outputs;
};

/// Runs the model on a batch. It may return just the loss.
using Objective = std::function<Outcome(const data::Batch& batch)>;

/// What gives a batch's mean loss from its outputs and targets, as nn::MSELoss does.
template <class L>
concept Loss = std::is_invocable_r_v<Tensor, L&, const Tensor&, const Tensor&>;

/// loss(model(inputs), targets). It refers to both.
template <Loss L>
Objective objective(nn::Module& model, L& loss) {
  return [&model, &loss](const data::Batch& batch) {
    const Tensor outputs = model(batch.inputs);
    return Outcome(loss(outputs, batch.targets), outputs);
  };
}

/// Each gives a batch's mean of something, as one number.
using Metrics = std::map<std::string, std::function<Tensor(const Tensor& outputs, const Tensor& targets)>>;

/// The share of rows of `logits` [N, C, ...] whose largest entry is at their label.
Tensor accuracy(const Tensor& logits, const Tensor& labels);

/// Means over all the samples.
struct Scores {
  double loss = 0;
  std::map<std::string, double> metrics{};
};

struct EvaluateOptions {
  Metrics metrics{};
  Replicas* replicas = nullptr;  ///< They share out the samples, and all get the result.
};

/// One pass over the loader, in eval mode and under NoGrad. The model's modes, the loader's position and the
/// random state are left as they were.
Scores evaluate(nn::Module& model, data::DataLoader& loader, const Objective& objective,
                const EvaluateOptions& options = {});

template <Loss L>
Scores evaluate(nn::Module& model, data::DataLoader& loader, L&& loss, const EvaluateOptions& options = {}) {
  return evaluate(model, loader, objective(model, loss), options);
}

namespace detail {

/// The objective's outcome, with a loss that is one number.
Outcome checked_outcome(const Objective& objective, const data::Batch& batch);

}  // namespace detail
}  // namespace gradus::train
