#pragma once

#include <gradus/lib/core/array.hpp>

// The squared error and its gradient, each in one pass over contiguous real arrays of one shape.
namespace gradus::kernel {

/// out = scale * sum((x - y)^2)
void squared_error(const Array& out, const Array& x, const Array& y, double scale);
/// out = scale * (x - y)
void scaled_difference(const Array& out, const Array& x, const Array& y, double scale);

}  // namespace gradus::kernel
