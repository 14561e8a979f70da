#pragma once

#include <gradus/lib/array.hpp>

// `out` is dense, with the shape and type of `in`.
namespace gradus::kernel {

/// Reverses each of `dims`, which are distinct and in [0, rank).
void flip(const Array& out, const Array& in, const Dims& dims);

/// `out` is contiguous. Keeps the elements of each matrix whose column minus row is in [lowest, highest], and
/// zeroes the others.
void keep_band(const Array& out, const Array& in, int64_t lowest, int64_t highest);

}  // namespace gradus::kernel
