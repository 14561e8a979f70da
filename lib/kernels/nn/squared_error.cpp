// The sum of squared differences and its gradient, each in one pass.
#include <gradus/lib/kernels/nn/squared_error.hpp>

#include <gradus/lib/kernels/loop.hpp>
#include <gradus/lib/runtime/parallel.hpp>

#include <cmath>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/lib/kernels/nn/squared_error.cpp>
#include <hwy/foreach_target.h>

#include <gradus/lib/kernels/simd/rows.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

template <class T>
T sum_squared_differences(const T* x, const T* y, int64_t count, T factor) {
  return row_sum<T>(count, [=](auto at) {
    const Vec<T> difference = (at.load(x) - at.load(y)) * factor;
    return difference * difference;
  });
}

template <class T>
void scale_differences(T* out, const T* x, const T* y, int64_t count, T scale) {
  for_lanes<T>(count, [=](auto at) { at.store(out, (at.load(x) - at.load(y)) * scale); });
}

GRADUS_EXPORT_REAL(sum_squared_differences)
GRADUS_EXPORT_REAL(scale_differences)

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::kernel {

HWY_EXPORT(sum_squared_differences_versions);
HWY_EXPORT(scale_differences_versions);

void squared_error(const Array& out, const Array& x, const Array& y, double scale) {
  if (!same_flat_layout(x, y)) return squared_error(out, x.contiguous(), y.contiguous(), scale);
  with_real_type(x.dtype(), [&]<class T>(T) {
    const auto sum_times = [&](T factor) {
      return parallel_sum(x.numel(), 1, [&](int64_t begin, int64_t end) {
        return GRADUS_DISPATCH_REAL(sum_squared_differences, T)(x.data<T>() + begin, y.data<T>() + begin,
                                                                end - begin, factor);
      });
    };
    // A sum may overflow where its mean doesn't. The square of this unit is more than any number of terms.
    constexpr T unit = 0x1p32;
    const double total = sum_times(1);
    *out.data<T>() =
        static_cast<T>(std::isinf(total) ? scale * sum_times(1 / unit) * unit * unit : scale * total);
  });
}

void scaled_difference(const Array& out, const Array& x, const Array& y, double scale) {
  with_real_type(x.dtype(), [&]<class T>(T) {
    parallel_ranges(x.numel(), 1, [&](int64_t begin, int64_t end) {
      GRADUS_DISPATCH_REAL(scale_differences, T)
      (out.data<T>() + begin, x.data<T>() + begin, y.data<T>() + begin, end - begin, static_cast<T>(scale));
    });
  });
}

}  // namespace gradus::kernel
#endif
