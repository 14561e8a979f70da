// Random draws that depend on a tensor, and dropout.
#pragma once

#include <gradus/autograd/tensor.hpp>
#include <gradus/lib/core/random.hpp>

namespace gradus {

/// Draws indices in proportion to `weights`, a vector or a matrix of one distribution a row. The weights need
/// not add up to one.
Tensor multinomial(const Tensor& weights, int64_t num_samples, bool replacement = false,
                   Generator& generator = default_generator());

/// 0 to n - 1 in random order.
Tensor randperm(int64_t n, Generator& generator = default_generator());

/// Ones with the given probabilities and zeros otherwise, in the type of `probabilities`.
Tensor bernoulli(const Tensor& probabilities, Generator& generator = default_generator());

/// In training, zeroes each element with probability `p` and divides the others by 1 - p.
Tensor dropout(const Tensor& x, double p = 0.5, bool training = true,
               Generator& generator = default_generator());

}  // namespace gradus
