// Loss functions as layers.
#pragma once

#include <gradus/autograd/ops/nn/loss.hpp>
#include <gradus/nn/layers/built_in.hpp>

namespace gradus::nn {
namespace detail {

/// A loss function with its options. Weights among them are buffers, so that .to() converts them.
template <class Derived, class Options, auto Function>
struct Loss : BuiltIn<Derived, Tensor, Tensor> {
  explicit Loss(Options chosen = {}) : options(std::move(chosen)) {}

  Tensor forward(const Tensor& input, const Tensor& target) const override {
    return Function(input, target, options);
  }
  void members([[maybe_unused]] Visitor& visit) override {
    if constexpr (requires { options.weight; }) visit("weight", options.weight);
    if constexpr (requires { options.pos_weight; }) visit("pos_weight", options.pos_weight);
  }

  Options options;
};

}  // namespace detail

struct MSELoss : detail::Loss<MSELoss, LossOptions, mse_loss> {
  using Loss::Loss;
};
struct L1Loss : detail::Loss<L1Loss, LossOptions, l1_loss> {
  using Loss::Loss;
};
struct HuberLoss : detail::Loss<HuberLoss, HuberLossOptions, huber_loss> {
  using Loss::Loss;
};
struct BCEWithLogitsLoss
    : detail::Loss<BCEWithLogitsLoss, BCEWithLogitsOptions, binary_cross_entropy_with_logits> {
  using Loss::Loss;
};
struct NLLLoss : detail::Loss<NLLLoss, NLLLossOptions, nll_loss> {
  using Loss::Loss;
};
struct CrossEntropyLoss : detail::Loss<CrossEntropyLoss, CrossEntropyOptions, cross_entropy> {
  using Loss::Loss;
};

}  // namespace gradus::nn
