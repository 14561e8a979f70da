// The loss functions and their options.
#pragma once

#include <gradus/autograd/tensor.hpp>

namespace gradus {

enum class Reduction : std::uint8_t { none, mean, sum };

struct LossOptions {
  Reduction reduction = Reduction::mean;
};

/// total / count, for a mean over something other than the batch's rows, such as the tokens that a mask
/// leaves. train::fit and train::evaluate pool it by `count` over batches and ranks, as they do
/// cross_entropy.
Tensor pooled_mean(const Tensor& total, const Operand& count);

/// The shapes must be equal: a loss never broadcasts.
Tensor mse_loss(const Tensor& input, const Tensor& target, LossOptions options = {});
Tensor l1_loss(const Tensor& input, const Tensor& target, LossOptions options = {});

struct HuberLossOptions {
  Reduction reduction = Reduction::mean;
  double delta = 1;  ///< Where the loss turns from quadratic to linear.
};
Tensor huber_loss(const Tensor& input, const Tensor& target, HuberLossOptions options = {});

struct BCEWithLogitsOptions {
  Tensor weight{};  ///< Scales each term; broadcasts to the target.
  Reduction reduction = Reduction::mean;
  Tensor pos_weight{};  ///< Scales the positive part of each term; broadcasts to the target.
};
Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target,
                                        const BCEWithLogitsOptions& options = {});

struct NLLLossOptions {
  Tensor weight{};              ///< One for each class.
  int64_t ignore_index = -100;  ///< Such targets count neither in the sum nor in the mean's divisor.
  Reduction reduction = Reduction::mean;
};
/// For log-probabilities [C] or [N, C, ...] and i64 classes [] or [N, ...].
Tensor nll_loss(const Tensor& input, const Tensor& target, const NLLLossOptions& options = {});

struct CrossEntropyOptions {
  Tensor weight{};
  int64_t ignore_index = -100;
  Reduction reduction = Reduction::mean;
  double label_smoothing = 0;  ///< The share of each target that is spread evenly over all classes.
};
/// nll_loss of log_softmax(input). The target may also hold probabilities, in the shape of the input.
Tensor cross_entropy(const Tensor& input, const Tensor& target, const CrossEntropyOptions& options = {});

}  // namespace gradus
