// Sums and maxima along one contiguous row. Included once for each target.
#if defined(GRADUS_SIMD_ROWS) == defined(HWY_TARGET_TOGGLE)
#ifdef GRADUS_SIMD_ROWS
#undef GRADUS_SIMD_ROWS
#else
#define GRADUS_SIMD_ROWS
#endif

#include <gradus/lib/kernels/simd/math.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

/// The sum of `term(at)` over a row. A long row is summed in stretches, so that the sum keeps its digits.
template <class T, class Term>
HWY_INLINE T row_sum(int64_t count, const Term& term) {
  constexpr int64_t stretch = 256 * lanes<T>;
  double total = 0;
  for (int64_t first = 0; first < count; first += stretch) {
    Vec<T> sum;
    for_lanes<T>(std::min(stretch, count - first), [&](auto at) {
      at.offset += first;
      sum += at.masked(term(at), 0);
    });
    if (count <= stretch) return sum_of_lanes(sum);
    total += sum_of_lanes(sum);
  }
  return static_cast<T>(total);
}

/// The largest element that is not NaN.
template <class T>
HWY_INLINE T row_max(const T* x, int64_t count) {
  Vec<T> top = -infinity<T>;
  for_lanes<T>(count, [&](auto at) { top = at_least(top, at.masked(at.load(x), -infinity<T>)); });
  return max_of_lanes(top);
}

/// y = exp(x - top), for a `top` no smaller than any x. Returns the sum of y.
template <class T>
HWY_INLINE T exponentiate_row(T* y, const T* x, int64_t count, T top) {
  return row_sum<T>(count, [=](auto at) {
    const Vec<T> e = exp_of_negative(at.load(x) - top);
    at.store(y, e);
    return e;
  });
}

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
