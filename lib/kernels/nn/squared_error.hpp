// mse_loss's kernels. They bypass the elementwise loop, whose setup a small model's step would feel.
#pragma once

#include <gradus/lib/core/array.hpp>

namespace gradus::kernel {

/// out = scale * sum((x - y)^2), for real arrays of one shape.
void squared_error(const Array& out, const Array& x, const Array& y, double scale);
/// out = scale * (x - y), for arrays that all have the same_flat_layout().
void scaled_difference(const Array& out, const Array& x, const Array& y, double scale);

}  // namespace gradus::kernel
