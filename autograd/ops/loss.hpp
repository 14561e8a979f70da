#pragma once

#include <gradus/autograd/tensor.hpp>

namespace gradus {

enum class Reduction : std::uint8_t { none, mean, sum };

struct LossOptions {
  Reduction reduction = Reduction::mean;
};

/// The shapes must be equal: a loss never broadcasts.
Tensor mse_loss(const Tensor& input, const Tensor& target, LossOptions options = {});

}  // namespace gradus
