// The kernels of softmax and log_softmax.
#pragma once

#include <gradus/lib/core/array.hpp>

namespace gradus::kernel {

enum class Softmax : std::uint8_t { plain, log };

/// Whether the kernels below are the way to take a softmax along `dim`. They always are for the last one.
bool softmax_supports(const Shape& shape, int64_t dim);

/// For contiguous real arrays of one shape. `dx` may be `dy`.
void softmax(Softmax kind, const Array& y, const Array& x, int64_t dim);
void softmax_gradient(Softmax kind, const Array& dx, const Array& dy, const Array& y, int64_t dim);

/// One element from each row of log_softmax(x) along the last dimension: that of the row's valid index in
/// `classes`. `shifts` [rows, 2] gets what was subtracted: the row's maximum, and then a logarithm.
void log_softmax_at(const Array& y, const Array& shifts, const Array& x, const Array& classes);
void log_softmax_at_gradient(const Array& dx, const Array& dy, const Array& shifts, const Array& x,
                             const Array& classes);

}  // namespace gradus::kernel
