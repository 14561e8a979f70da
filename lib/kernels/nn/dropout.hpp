// Dropout's kernel.
#pragma once

#include <gradus/lib/core/random.hpp>

namespace gradus::kernel {

/// Dropout takes one draw for this many elements.
inline constexpr int64_t dropout_block = 1024;

/// Multiplies each element by zero with probability `p`, and by 1 / (1 - p) otherwise. The arrays are real
/// and contiguous. The same generator gives the same mask, so a backward pass needs no stored one.
void dropout(const Array& out, const Array& in, double p, const Generator& generator);

}  // namespace gradus::kernel
