// Dropout.
#pragma once

#include <gradus/autograd/ops/sampling.hpp>
#include <gradus/nn/layers/built_in.hpp>

namespace gradus::nn {

/// In training, zeroes each element with probability p and scales the others by 1 / (1 - p).
struct Dropout : detail::BuiltIn<Dropout> {
  explicit Dropout(double probability = 0.5) : p(detail::fraction("Dropout", "p", probability)) {}

  Tensor forward(const Tensor& x) const override { return dropout(x, p, is_training()); }
  [[nodiscard]] std::string settings() const override { return join(p); }

  double p;
};

}  // namespace gradus::nn
