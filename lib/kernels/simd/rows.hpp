// Sums and maxima along one contiguous row. Included once for each target.
#if defined(GRADUS_SIMD_ROWS) == defined(HWY_TARGET_TOGGLE)
#ifdef GRADUS_SIMD_ROWS
#undef GRADUS_SIMD_ROWS
#else
#define GRADUS_SIMD_ROWS
#endif

#include <gradus/lib/kernels/simd/math.hpp>
#include <gradus/lib/kernels/tuning.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

/// The sum of `term(at)` over a row. A long row is summed in chunks, so that the sum keeps its digits.
template <class T, class Term>
HWY_INLINE T row_sum(int64_t count, const Term& term) {
  constexpr int64_t chunk = tuning::row_sum_vectors * lanes<T>;
  double total = 0;
  for (int64_t first = 0; first < count; first += chunk) {
    Vec<T> sum;
    for_lanes<T>(std::min(chunk, count - first), [&](auto at) {
      at.offset += first;
      sum += at.masked(term(at), 0);
    });
    if (count <= chunk) return sum_of_lanes(sum);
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

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
