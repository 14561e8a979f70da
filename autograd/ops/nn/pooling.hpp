// Pooling of [N, C, L] or [N, C, H, W], with or without N. Results are laid out as a convolution's are.
#pragma once

#include <gradus/autograd/tensor.hpp>
#include <gradus/lib/kernels/conv/window.hpp>

namespace gradus {

template <class Size>
struct MaxPoolOptions {
  Size stride = 0;  ///< 0 stands for the kernel's size.
  Size padding = 0, dilation = 1;
  bool ceil_mode = false;
};

template <class Size>
struct AvgPoolOptions {
  Size stride = 0;  ///< 0 stands for the kernel's size.
  Size padding = 0;
  bool ceil_mode = false, count_include_pad = true;
};

Tensor max_pool1d(const Tensor& x, int64_t kernel_size, const MaxPoolOptions<int64_t>& options = {});
Tensor max_pool2d(const Tensor& x, Size2 kernel_size, const MaxPoolOptions<Size2>& options = {});
Tensor avg_pool1d(const Tensor& x, int64_t kernel_size, const AvgPoolOptions<int64_t>& options = {});
Tensor avg_pool2d(const Tensor& x, Size2 kernel_size, const AvgPoolOptions<Size2>& options = {});
Tensor adaptive_avg_pool1d(const Tensor& x, int64_t output_size);
Tensor adaptive_avg_pool2d(const Tensor& x, Size2 output_size);

Tensor max_pool2d(const Tensor&, Size2, UnnamedStride) = delete;  // write {.stride = {h, w}}
Tensor avg_pool2d(const Tensor&, Size2, UnnamedStride) = delete;  // write {.stride = {h, w}}

}  // namespace gradus
