#include <gradus/lib/scan.hpp>
#include <gradus/lib/walk.hpp>

namespace gradus::kernel {
namespace {

template <class T>
void running_sum_of(const Array& out, const Array& in, int64_t dim, bool from_end) {
  using Total = std::conditional_t<std::integral<T>, std::uint64_t, double>;  // integers wrap around
  constexpr int64_t group = 256;
  const Walk<2> lines(out.shape().with(dim, 1), {&out.strides(), &in.strides()});
  const int64_t depth = out.shape()[dim], to_stride = out.strides()[dim], from_stride = in.strides()[dim];
  const int64_t to_step = lines.steps()[0], from_step = lines.steps()[1];
  const bool side_by_side = to_step == 1;
  lines.parallel_rows(6 * depth, side_by_side ? group : 4, [&](const auto& at, int64_t count) {
    // Several lines advance together: a cache line's worth, or enough to hide the latency of an addition.
    const int64_t width = side_by_side ? group : 4;
    std::array<Total, group> totals;
    for (int64_t first = 0; first < count; first += width) {
      const int64_t together = std::min(width, count - first);
      std::fill_n(totals.begin(), together, Total{});
      for (int64_t i = 0; i < depth; ++i) {
        const int64_t k = from_end ? depth - 1 - i : i;
        T* to = out.data<T>() + at[0] + first * to_step + k * to_stride;
        const T* from = in.data<T>() + at[1] + first * from_step + k * from_stride;
        for (int64_t j = 0; j < together; ++j)
          to[j * to_step] = static_cast<T>(totals[j] += from[j * from_step]);
      }
    }
  });
}

}  // namespace

void running_sum(const Array& out, const Array& in, int64_t dim, bool from_end) {
  if (out.dtype() == DType::i64) return running_sum_of<int64_t>(out, in, dim, from_end);
  with_real_type(out.dtype(), [&]<class T>(T) { running_sum_of<T>(out, in, dim, from_end); });
}

}  // namespace gradus::kernel
