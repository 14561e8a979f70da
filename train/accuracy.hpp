// The share of a classifier's predictions that are right, as a metric for fit and evaluate.
#pragma once

#include <gradus/autograd/tensor.hpp>

#include <optional>

namespace gradus::train {

/// Takes logits [N, C, ...] with classes [N, ...] or with probabilities [N, C, ...], of which the largest is
/// the class. One logit, [N] or [N, 1, ...], predicts 1 if it is positive and else 0.
struct Accuracy {
  /// Such targets don't count. By default it is -100, or in fit and evaluate that of the loss.
  std::optional<int64_t> ignore_index{};

  Tensor operator()(const Tensor& logits, const Tensor& targets) const;
};

/// The same with the default ignore_index.
Tensor accuracy(const Tensor& logits, const Tensor& targets);

}  // namespace gradus::train
