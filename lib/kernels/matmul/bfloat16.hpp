// Products whose factors are rounded to bfloat16.
#pragma once

#include <gradus/lib/kernels/matmul/tile.hpp>

// Two neighbouring terms of a sum are packed into the 32 bits of one float, the first in the low half. So a
// packed factor is a float matrix of half the depth, and only the micro-kernel's multiply-add is different.
namespace gradus::kernel {

enum class Bfloat16Support : std::uint8_t { none = 1, native, emulated };

/// Native where the AVX-512 kernels run and the processor has vdpbf16ps. GRADUS_BFLOAT16=emulate in the
/// environment gives the same roundings on any processor, slowly; any other value is an Error.
Bfloat16Support bfloat16_support();

/// to(i, k) = from(i, 2 k) and from(i, 2 k + 1), each rounded to the nearest bfloat16, ties to even. An odd
/// last column is paired with zero.
void pack_pairs(const Matrix<float>& to, const Matrix<float>& from);
/// The same for the first `to.rows` rows of a left factor.
void pack_left_pairs(const Matrix<float>& to, const LeftFactor<float>& from);

}  // namespace gradus::kernel
