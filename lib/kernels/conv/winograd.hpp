// Winograd's convolution F(m x m, 3 x 3) in f32 (Lavin and Gray, 2015): 2.25 or 4 times fewer
// multiplications.
#pragma once

#include <gradus/lib/kernels/conv/window.hpp>
#include <gradus/lib/kernels/matmul/tile.hpp>

// The output is cut into squares of side m, here called blocks. Each block's input, and each filter, is
// transformed into (m + 2)^2 numbers, and the convolution becomes one matrix product for each of those.
// Images are contiguous [N, H, W, C], and weights [out, in, 3, 3] with any strides.
namespace gradus::kernel::winograd {

/// The side of the blocks, 2 or 4, that should be quickest for these images; 0 where the direct method
/// should.
int64_t best_side(const Shape& output, int64_t input_channels);

enum class Filters : std::uint8_t { forward, transposed };

/// A convolution of stride 1, or the transposed one, which takes `in` from the weight's outputs.
void correlate(int64_t side, const Array& out, const Array& in, const Array& weight, Filters filters,
               Size2 padding, const Epilogue<float>& epilogue);

void correlate_for_weight(int64_t side, const Array& d_weight, const Array& x, const Array& dy,
                          Size2 padding);

}  // namespace gradus::kernel::winograd
