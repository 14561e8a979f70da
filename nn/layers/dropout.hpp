#pragma once

#include <gradus/nn/layer.hpp>

namespace gradus::nn {

/// In training, zeroes each element with probability p and scales the others by 1 / (1 - p).
struct Dropout : Layer<Dropout> {
  explicit Dropout(double probability = 0.5);

  Tensor forward(const Tensor& x) const;
  [[nodiscard]] std::string settings() const override { return join(p); }

  double p;
};

}  // namespace gradus::nn
