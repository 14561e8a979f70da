// How precisely products of f32 matrices are computed.
#pragma once

#include <cstdint>

namespace gradus {

enum class Precision : std::uint8_t {
  highest,  ///< In f32.
  high,     ///< Would allow TensorFloat-32, which these processors lack: the same as highest.
  medium,   ///< The factors may be rounded to bfloat16. Tensors and sums stay f32.
};

/// For linear layers, matmul, convolution, attention and the recurrent layers, forward and backward, on every
/// thread. The default is highest. Medium takes effect on a processor with AVX512-BF16, in products that are
/// large enough to gain from it.
void set_float32_matmul_precision(Precision precision);
Precision get_float32_matmul_precision();

}  // namespace gradus
