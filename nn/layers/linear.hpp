// Linear, the fully connected layer.
#pragma once

#include <gradus/autograd/ops/matmul.hpp>
#include <gradus/nn/layers/built_in.hpp>

namespace gradus::nn {

struct LinearOptions {
  bool bias = true;
};

/// x weight^T + bias, for x [..., in_features].
struct Linear : detail::BuiltIn<Linear> {
  Linear(int64_t in_features, int64_t out_features, LinearOptions options = {}) {
    detail::at_least(0, "Linear", "in_features", in_features);
    detail::at_least(0, "Linear", "out_features", out_features);
    weight = detail::uniform_parameter({out_features, in_features}, in_features);
    if (options.bias) bias = detail::uniform_parameter({out_features}, in_features);
  }

  Tensor forward(const Tensor& x) const override { return linear(x, weight, bias); }
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Woverloaded-virtual"  // an override of forward(x) hides this, as it should
  /// With the activation in the same pass, as Sequential calls it.
  Tensor forward(const Tensor& x, Activation activation) const final {
    return linear(x, weight, bias, activation);
  }
#pragma GCC diagnostic pop
  void members(Visitor& visit) override { detail::visit_weight_and_bias(visit, weight, bias); }
  [[nodiscard]] std::string settings() const override {
    return join(weight.size(1), ", ", weight.size(0), detail::unless_default(true, "bias", bias.defined()));
  }

  Tensor weight, bias;  ///< [out_features, in_features] and [out_features]
};

}  // namespace gradus::nn
