// Flipped views and triangular masks.
#pragma once

#include <gradus/lib/core/array.hpp>

namespace gradus::kernel {

/// A view that reverses each of `dims`, which are distinct and in [0, rank). Its strides are negative, so it
/// may serve only as the source of copy() or an input of apply().
Array flipped(const Array& array, const Dims& dims);

/// `out` is contiguous and like `in`. Keeps the elements of each matrix whose column minus row is in [lowest,
/// highest], and zeroes the others.
void keep_band(const Array& out, const Array& in, int64_t lowest, int64_t highest);

}  // namespace gradus::kernel
