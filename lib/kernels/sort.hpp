// Stable argsort and top-k.
#pragma once

#include <gradus/lib/core/array.hpp>

namespace gradus::kernel {

/// The indices that sort `in` along `dim`, as many of them as `indices` has room for there. The sort is
/// stable, and NaN is the largest value.
void argsort(const Array& indices, const Array& in, int64_t dim, bool descending);

}  // namespace gradus::kernel
