// Scores a model on a loader, and defines what fit and evaluate take as a loss and as a metric.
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

/// What the loops take as a loss: an Objective, or a function of the outputs and the targets, such as
/// nn::MSELoss. The result refers to `model` and to the latter.
template <class Loss>
Objective as_objective(nn::Module& model, Loss& loss) {
  if constexpr (std::invocable<Loss&, const Tensor&, const Tensor&>) {
    return [&model, &loss](const data::Batch& batch) {
      const Tensor outputs = model(batch.inputs);
      return Outcome(loss(outputs, batch.targets), outputs);
    };
  } else {
    return loss;
  }
}

/// Each gives a batch's mean of something, as one number.
using Metrics = std::map<std::string, std::function<Tensor(const Tensor& outputs, const Tensor& targets)>>;

/// The share of right predictions. Takes logits [N, C, ...] with classes [N, ...], or with probabilities
/// [N, C, ...] of which the largest is the class. One logit, [N] or [N, 1, ...], predicts 1 if it is positive
/// and else 0.
struct Accuracy {
  /// Such targets don't count. By default it is -100, or in fit and evaluate that of the loss.
  std::optional<int64_t> ignore_index{};

  Tensor operator()(const Tensor& logits, const Tensor& targets) const;
};

/// The same with the default ignore_index.
Tensor accuracy(const Tensor& logits, const Tensor& targets);

/// What one batch of all the samples would score.
struct Scores {
  double loss = 0;
  std::map<std::string, double> metrics{};
};

struct EvaluateOptions {
  Metrics metrics{};
  Replicas* replicas = nullptr;  ///< They share out the samples, and all get the result.
};

namespace detail {

Scores evaluate(nn::Module& model, const data::DataLoader& loader, const Objective& objective,
                const EvaluateOptions& options);
/// The objective's outcome, with a loss that is one number.
Outcome checked_outcome(const Objective& objective, const data::Batch& batch);

}  // namespace detail

/// One pass over all the loader's samples, in eval mode and under NoGrad. The model's modes, the loader's
/// position and the random state are left as they were.
template <std::derived_from<nn::Module> Model, class Loss>
Scores evaluate(Model& model, const data::DataLoader& loader, Loss&& loss,
                const EvaluateOptions& options = {}) {
  nn::detail::check_forward_runs(model);
  return detail::evaluate(model, loader, as_objective(model, loss), options);
}

}  // namespace gradus::train
