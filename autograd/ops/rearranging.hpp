// Copies of a tensor with its elements moved, repeated or masked.
#pragma once

#include <gradus/autograd/tensor.hpp>

namespace gradus {

enum class PadMode : std::uint8_t {
  constant,
  reflect,    ///< Mirrors the tensor about its edge, which is not repeated.
  replicate,  ///< Repeats the edge.
};

struct PadOptions {
  PadMode mode = PadMode::constant;
  Scalar value = 0;  ///< For constant padding.
};

/// `padding` is {before, after} for the last dimension, then for the one before it, and so on. A negative
/// amount crops.
Tensor pad(const Tensor& x, const Shape& padding, const PadOptions& options = {});

Tensor flip(const Tensor& x, const Dims& dims);
/// Tiles `x`. With more counts than dimensions, the first ones make new dimensions.
Tensor repeat(const Tensor& x, const Shape& counts);

/// Zeroes what is above (tril) or below (triu) a diagonal of the last two dimensions.
Tensor tril(const Tensor& x, int64_t diagonal = 0);
Tensor triu(const Tensor& x, int64_t diagonal = 0);

}  // namespace gradus
