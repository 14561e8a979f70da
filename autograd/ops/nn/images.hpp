// What the ops on images share: layouts, window sizes and their checks.
#pragma once

#include <gradus/autograd/ops/support.hpp>
#include <gradus/lib/kernels/conv/window.hpp>

// What convolution and pooling share: images that are [N, C, H, W] to users and [N, H, W, C] to the kernels.
namespace gradus::ops {

/// The kernels' view of an image; a copy unless its channels are last already.
inline Array channels_last(const Tensor& image) { return image.array().permute({0, 2, 3, 1}).contiguous(); }

inline Tensor empty_image(int64_t batch, int64_t channels, Size2 size, DType dtype) {
  return Tensor(Array({batch, size.h, size.w, channels}, dtype).permute({0, 3, 1, 2}));
}

inline Size2 image_size(const Shape& shape) { return {shape[2], shape[3]}; }

/// Calls `f` on x as [N, C, H, W], whether x has one spatial dimension or two, and a batch or none.
template <class F>
Tensor on_images(const char* op, int spatial_dims, const Tensor& x, const F& f) {
  if (x.dim() != spatial_dims + 1 && x.dim() != spatial_dims + 2) {
    const char* sizes = spatial_dims == 1 ? "L" : "H, W";
    fail(op, ": expected an input of shape [N, C, ", sizes, "] or [C, ", sizes, "], got ", x.shape());
  }
  if (x.dim() == spatial_dims + 1) return on_images(op, spatial_dims, x.unsqueeze(0), f).squeeze(0);
  return spatial_dims == 2 ? f(x) : f(x.unsqueeze(2)).squeeze(2);
}

inline void check_range(const char* op, const char* name, Size2 value, int64_t least) {
  constexpr int64_t most = 1 << 24;  // keeps every product of sizes far from overflow
  if (std::min(value.h, value.w) < least || std::max(value.h, value.w) > most) {
    fail(op, ": expected a ", name, " from ", least, " to ", most, ", got ", value);
  }
}

inline void check_window(const char* op, const kernel::Window& window) {
  check_range(op, "kernel size", window.size, 1);
  check_range(op, "stride", window.stride, 1);
  check_range(op, "padding", window.padding, 0);
  check_range(op, "dilation", window.dilation, 1);
}

/// How many places the window has in an image. With `ceil_mode` the last may hang over the padding's edge.
inline Size2 window_places(const char* op, const kernel::Window& window, const Shape& input, Size2 image,
                           bool ceil_mode = false) {
  const auto along = [&](int64_t Size2::* axis) {
    const int64_t stride = window.stride.*axis, padding = window.padding.*axis;
    const int64_t room = image.*axis + 2 * padding - window.dilation.*axis * (window.size.*axis - 1) - 1 +
                         (ceil_mode ? stride - 1 : 0);
    if (room < 0 || image.*axis == 0)
      fail(op, ": a kernel of size ", window.size, " doesn't fit an input of shape ", input);
    const int64_t last = room / stride;
    return ceil_mode && last * stride >= image.*axis + padding ? last : last + 1;
  };
  return {along(&Size2::h), along(&Size2::w)};
}

}  // namespace gradus::ops
