// The loops behind cumsum, arange and linspace.
#include <gradus/lib/kernels/scan.hpp>

#include <gradus/lib/kernels/tuning.hpp>
#include <gradus/lib/kernels/walk.hpp>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/lib/kernels/scan.cpp>
#include <hwy/foreach_target.h>

#include <gradus/lib/kernels/simd/kernel.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

// One step of running sums that lie side by side. The compiler vectorizes this loop for each target.
template <class T>
void add_to_totals(T* to, double* totals, const T* from, int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i] = static_cast<T>(totals[i] += from[i]);
}

GRADUS_EXPORT_REAL(add_to_totals)

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::kernel {

HWY_EXPORT(add_to_totals_versions);

namespace {

template <class T>
void prefix_sum_of(const Array& out, const Array& in, int64_t dim, bool reverse) {
  using Total = std::conditional_t<std::integral<T>, std::uint64_t, double>;  // integers wrap around
  constexpr int64_t group = tuning::column_strip, few = tuning::scan_lines;
  const Walk<2> lines(out.shape().with(dim, 1), {&out.strides(), &in.strides()});
  const int64_t depth = out.shape()[dim], to_stride = out.strides()[dim], from_stride = in.strides()[dim];
  const int64_t to_step = lines.steps()[0], from_step = lines.steps()[1];

  // Lines advance together: many if they lie side by side, else a few.
  const auto advance = [=](T* to, const T* from, auto together) {
    std::array<Total, group> totals;
    std::fill_n(totals.begin(), int64_t{together}, Total{});
    for (int64_t i = 0; i < depth; ++i) {
      const int64_t k = reverse ? depth - 1 - i : i;
      if constexpr (std::floating_point<T>) {
        if (together >= tuning::scan_vector_lines && from_step == 1) {
          GRADUS_DISPATCH_REAL(add_to_totals, T)(to + k * to_stride, totals.data(), from + k * from_stride,
                                                 together);
          continue;
        }
      }
      for (int64_t j = 0; j < together; ++j) {
        to[k * to_stride + j * to_step] = static_cast<T>(totals[j] += from[k * from_stride + j * from_step]);
      }
    }
  };
  const int64_t width = to_step != 1 ? few : from_step == 1 ? group : tuning::scan_strided_lines;
  constexpr int64_t element_work = 6;  // see parallel.hpp
  lines.parallel_rows(element_work * depth, width, [&](const auto& at, int64_t count) {
    for (int64_t first = 0; first < count;) {
      T* to = out.data<T>() + at[0] + first * to_step;
      const T* from = in.data<T>() + at[1] + first * from_step;
      const int64_t together = count - first < few ? 1 : std::min(width, count - first);
      // A constant keeps the totals in registers.
      if (together == 1) {
        advance(to, from, std::integral_constant<int64_t, 1>());
      } else if (together == few) {
        advance(to, from, std::integral_constant<int64_t, few>());
      } else {
        advance(to, from, together);
      }
      first += together;
    }
  });
}

}  // namespace

void prefix_sum(const Array& out, const Array& in, int64_t dim, bool reverse) {
  if (out.dtype() == DType::i64) return prefix_sum_of<int64_t>(out, in, dim, reverse);
  with_real_type(out.dtype(), [&]<class T>(T) { prefix_sum_of<T>(out, in, dim, reverse); });
}

void fill_ramp(const Array& out, double start, double step, int64_t first) {
  constexpr int64_t block = 4096;  // an int counts through it, which vectorizes
  with_real_type(out.dtype(), [&]<class T>(T) {
    parallel_for(ceil_div(out.numel(), block), 2 * out.numel(), [&](int64_t piece) {
      const double origin = start, slope = step, offset = static_cast<double>(first + piece * block);
      const auto count = static_cast<int>(std::min(block, out.numel() - piece * block));
      T* values = out.data<T>() + piece * block;
      for (int i = 0; i < count; ++i) values[i] = static_cast<T>(origin + slope * (offset + i));
    });
  });
}

void fill_integer_ramp(const Array& out, int64_t start, int64_t step) {
  with_type(out.dtype(), [&]<class T>(T) {
    parallel_ranges(out.numel(), 3, [=, values = out.data<T>()](int64_t begin, int64_t end) {
      const auto by = static_cast<std::uint64_t>(step);  // which may wrap around after the last element
      for (std::uint64_t value = start + by * begin; begin < end; ++begin, value += by)
        values[begin] = static_cast<T>(static_cast<int64_t>(value));
    });
  });
}

}  // namespace gradus::kernel
#endif
