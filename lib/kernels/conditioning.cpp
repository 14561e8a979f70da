// The tests of accuracy, on entire arrays.
#include <gradus/lib/kernels/conditioning.hpp>

#include <gradus/lib/runtime/parallel.hpp>

#include <cmath>

namespace gradus::kernel {
namespace {

// Whether test(x[i], y[i]) holds everywhere. With no early exit, the loop can be vectorized.
template <class Test>
bool all_pass(const Array& x, const Array& y, const Test& test) {
  return with_real_type(x.dtype(), [&]<class T>(T) {
    const auto any_failure = [&, a = x.data<T>(), b = y.data<T>()](int64_t begin, int64_t end) {
      int failed = 0;
      for (int64_t i = begin; i < end; ++i) failed |= test(a[i], b[i]) ? 0 : 1;
      return failed;
    };
    return parallel_sum(x.numel(), 2, any_failure) == 0;
  });
}

}  // namespace

bool all_finite(const Array& x) {
  return all_pass(x, x, []<class T>(T value, T) { return std::isfinite(value); });
}

bool all_moderate(const Array& x, double plus) {
  return all_pass(x, x, [plus]<class T>(T value, T) { return is_moderate(value + static_cast<T>(plus)); });
}

bool all_well_conditioned(const Array& mean, const Array& variance) {
  return all_pass(mean, variance, []<class T>(T m, T v) { return is_moderate(v) && is_near_zero(m, v); });
}

}  // namespace gradus::kernel
