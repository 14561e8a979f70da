// Brings values near 1, without rounding, so that statistics of them neither overflow, underflow nor cancel.
#pragma once

#include <gradus/autograd/tensor.hpp>

namespace gradus::ops {

/// x = values * unit + center. Only `values` is differentiable; the others have size 1 in each of `dims`.
struct Rescaled {
  Tensor values, unit, center{};
};

/// The unit is the power of two at or below the largest of `least_unit` and the magnitudes along `dims`, or 1
/// if that is zero or not finite. There is no center.
Rescaled rescale(const Tensor& x, const Dims& dims, double least_unit = 0);

/// The same for the deviations from the mean, which for constant data are exactly zero.
Rescaled rescale_deviations(const Tensor& x, const Dims& dims, double least_unit = 0);

}  // namespace gradus::ops
