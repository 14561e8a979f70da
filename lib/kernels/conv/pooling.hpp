// Max and average pooling of images, and their gradients.
#pragma once

#include <gradus/lib/core/array.hpp>

// On contiguous [N, H, W, C] images.
namespace gradus::kernel {

/// The input places that one output draws on, along one axis.
struct PoolSpan {
  int64_t first, count;
  int64_t divisor;  ///< An average's, which may count padding.
};

struct PoolAxis {
  pool::Vector<PoolSpan> spans;
  int64_t spacing = 1;
  int64_t size = 0, stride = 0;  ///< Of a window that slides.
};

struct Pooling {
  PoolAxis down, across;
};

/// Each window's largest element, or a NaN in it. `choices`, like y or undefined, gets its number there.
void max_pool(const Pooling& pooling, const Array& y, const Array& choices, const Array& x);
/// The same with no choices, for a short sliding window and an `x` that is [N, C, W], with dense rows.
void max_pool_signals(const PoolAxis& axis, const Array& y, const Array& x);
/// The chosen element of each window or, with undefined `choices`, the average.
void linear_pool(const Pooling& pooling, const Array& y, const Array& choices, const Array& x);
/// The adjoint of linear_pool, and so the gradient of both.
void unpool(const Pooling& pooling, const Array& y, const Array& choices, const Array& x);

}  // namespace gradus::kernel
