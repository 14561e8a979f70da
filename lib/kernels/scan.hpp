// Prefix sums and arithmetic sequences.
#pragma once

#include <gradus/lib/core/array.hpp>

namespace gradus::kernel {

/// Running sums of `in` (real or i64) along `dim`, from its start or from its end. Reals add up as doubles.
void prefix_sum(const Array& out, const Array& in, int64_t dim, bool reverse);

/// out[i] = start + (first + i) step, for a contiguous real vector.
void fill_ramp(const Array& out, double start, double step, int64_t first = 0);
/// out[i] = start + i step, counted exactly and then converted, for a contiguous vector of any type.
void fill_integer_ramp(const Array& out, int64_t start, int64_t step);

}  // namespace gradus::kernel
