#include <gradus/lib/softmax.hpp>

#include <gradus/lib/parallel.hpp>

#include <gradus/lib/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/lib/softmax.cpp>
#include <hwy/foreach_target.h>

#include <gradus/lib/simd/rows.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

template <class T>
void softmax_rows(Softmax kind, T* y, const T* x, int64_t rows, int64_t count) {
  for (int64_t row = 0; row < rows; ++row, x += count, y += count) {
    const T top = row_max(x, count);
    if (kind == Softmax::plain) {
      const Vec<T> scale = 1 / exponentiate_row(y, x, count, top);
      for_lanes<T>(count, [=](auto at) { at.store(y, at.load(y) * scale); });
    } else {
      // Subtracting in two steps keeps the logarithm's digits beside a huge logit.
      const T shift = std::log(row_sum<T>(count, [=](auto at) { return exp_of_negative(at.load(x) - top); }));
      for_lanes<T>(count, [=](auto at) { at.store(y, at.load(x) - top - shift); });
    }
  }
}

template <class T>
void softmax_gradient_rows(Softmax kind, T* dx, const T* dy, const T* y, int64_t rows, int64_t count) {
  for (int64_t row = 0; row < rows; ++row, dx += count, dy += count, y += count) {
    if (kind == Softmax::plain) {
      const T mean = row_sum<T>(count, [=](auto at) { return at.load(dy) * at.load(y); });
      for_lanes<T>(count, [=](auto at) { at.store(dx, at.load(y) * (at.load(dy) - mean)); });
    } else {
      const T total = row_sum<T>(count, [=](auto at) { return at.load(dy); });
      for_lanes<T>(count,
                   [=](auto at) { at.store(dx, fma(-total, exp_of_negative(at.load(y)), at.load(dy))); });
    }
  }
}

GRADUS_EXPORT_REAL(softmax_rows)
GRADUS_EXPORT_REAL(softmax_gradient_rows)

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::kernel {

HWY_EXPORT(softmax_rows_versions);
HWY_EXPORT(softmax_gradient_rows_versions);

namespace {

// Calls rows(T{}, first element, rows, row length) on each thread's share.
template <class Rows>
void for_softmax_rows(const Array& y, const Rows& rows) {
  if (y.numel() == 0) return;
  const int64_t count = y.rank() == 0 ? 1 : y.shape().back();
  parallel_ranges(y.numel() / count, 3 * count + 100, [&](int64_t begin, int64_t end) {
    with_real_type(y.dtype(), [&](auto zero) { rows(zero, begin * count, end - begin, count); });
  });
}

}  // namespace

void softmax(Softmax kind, const Array& y, const Array& x) {
  for_softmax_rows(y, [&]<class T>(T, int64_t first, int64_t rows, int64_t count) {
    GRADUS_DISPATCH_REAL(softmax_rows, T)(kind, y.data<T>() + first, x.data<T>() + first, rows, count);
  });
}

void softmax_gradient(Softmax kind, const Array& dx, const Array& dy, const Array& y) {
  for_softmax_rows(y, [&]<class T>(T, int64_t first, int64_t rows, int64_t count) {
    GRADUS_DISPATCH_REAL(softmax_gradient_rows, T)
    (kind, dx.data<T>() + first, dy.data<T>() + first, y.data<T>() + first, rows, count);
  });
}

}  // namespace gradus::kernel
#endif
