// Convolution of images, and its two gradients.
#pragma once

#include <gradus/lib/kernels/conv/window.hpp>
#include <gradus/lib/kernels/matmul/matrix.hpp>

// Images are contiguous [N, H, W, C]. Weights are PyTorch's [out, C / groups, kh, kw], with any strides. A
// bias is contiguous or undefined.
namespace gradus::kernel {

struct Convolution {
  Window window;
  int64_t groups = 1;
};

void convolve(const Convolution& convolution, const Array& y, const Array& x, const Array& weight,
              const Array& bias, Activation activation);

/// The transposed convolution, which is the gradient of x.
void convolve_transposed(const Convolution& convolution, const Array& x, const Array& y, const Array& weight,
                         const Array& bias);

/// The gradients of the weight, which is contiguous, and, unless `d_bias` is undefined, of the bias.
void convolve_for_weight(const Convolution& convolution, const Array& d_weight, const Array& d_bias,
                         const Array& x, const Array& dy);

}  // namespace gradus::kernel
