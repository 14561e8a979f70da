// Convolutions, with their gradients.
#pragma once

#include <gradus/autograd/tensor.hpp>
#include <gradus/lib/kernels/conv/window.hpp>
#include <gradus/lib/kernels/matmul/matrix.hpp>

// Shapes are PyTorch's, and the batch dimension may be left out. In memory the results have their channels
// last, as PyTorch's channels_last format does; .contiguous() gives row-major order.
namespace gradus {

template <class Size>
struct ConvolutionOptions {
  Size stride = 1, padding = 0, dilation = 1;
  int64_t groups = 1;
};

/// x [N, C, L], weight [out, C / groups, k], an optional bias [out].
Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
              const ConvolutionOptions<int64_t>& options = {}, Activation activation = Activation::none);
/// x [N, C, H, W], weight [out, C / groups, kh, kw], an optional bias [out].
Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
              const ConvolutionOptions<Size2>& options = {}, Activation activation = Activation::none);
Tensor conv2d(const Tensor&, const Tensor&, const Tensor&,
              UnnamedStride) = delete;  // write {.stride = {h, w}}

struct TransposedConvolutionOptions {
  Size2 stride = 1, padding = 0, output_padding = 0;
  int64_t groups = 1;
  Size2 dilation = 1;
};

/// x [N, C, H, W], weight [C, out / groups, kh, kw], an optional bias [out].
Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const TransposedConvolutionOptions& options = {});
Tensor conv_transpose2d(const Tensor&, const Tensor&, const Tensor&, UnnamedStride) = delete;

}  // namespace gradus
