#pragma once

#include <gradus/autograd/ops/matmul.hpp>
#include <gradus/nn/layer.hpp>

namespace gradus::nn {

struct LinearOptions {
  bool bias = true;
};

/// x weight^T + bias, for x [..., in_features].
struct Linear : Layer<Linear> {
  Linear(int64_t in_features, int64_t out_features, LinearOptions options = {});

  Tensor forward(const Tensor& x, Activation activation = Activation::none) const {
    return linear(x, weight, bias, activation);
  }
  void members(Visitor& visit) override;
  [[nodiscard]] std::string settings() const override;

  Tensor weight, bias;  ///< [out_features, in_features] and [out_features]
};

}  // namespace gradus::nn
