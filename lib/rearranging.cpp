#include <gradus/lib/loop.hpp>
#include <gradus/lib/rearranging.hpp>
#include <gradus/lib/walk.hpp>

namespace gradus::kernel {

void flip(const Array& out, const Array& in, const Dims& dims) {
  Strides strides = in.strides();
  int64_t start = 0;
  for (const int64_t dim : dims) {
    start += (in.shape()[dim] - 1) * strides[dim];
    strides[dim] = -strides[dim];
  }
  const Dims order = out.memory_order();
  const Array target = out.permute(order);
  Strides steps = order;
  for (int64_t& step : steps) step = strides[step];
  const Walk<2> walk(target.shape(), {&target.strides(), &steps});
  with_type(out.dtype(), [&]<class T>(T) {
    walk.parallel_rows(2, 1, [&](const auto& at, int64_t length) {
      const int64_t step = walk.steps()[1];
      T* to = out.data<T>() + at[0];
      const T* from = in.data<T>() + (start + at[1]);
      if (step == 1) {
        std::copy_n(from, length, to);
      } else if (step == -1) {
        std::reverse_copy(from + 1 - length, from + 1, to);
      } else {
        for (int64_t j = 0; j < length; ++j) to[j] = from[j * step];
      }
    });
  });
}

void keep_band(const Array& out, const Array& in, int64_t lowest, int64_t highest) {
  if (out.numel() == 0) return;
  if (!in.is_contiguous()) copy(out, in);
  const int64_t rows = out.shape()[out.rank() - 2], cols = out.shape().back();
  lowest = std::clamp(lowest, -rows, cols);
  highest = std::clamp(highest, -rows, cols);
  with_type(out.dtype(), [&]<class T>(T) {
    parallel_ranges(out.numel() / cols, 2 * cols, [&](int64_t begin, int64_t end) {
      T* to = out.data<T>();
      int64_t done = begin * cols;
      for (int64_t line = begin; line < end; ++line) {
        const int64_t row = line % rows;
        const int64_t first = line * cols + std::clamp(row + lowest, int64_t{0}, cols);
        const int64_t last = line * cols + std::clamp(row + highest + 1, int64_t{0}, cols);
        std::fill(to + std::exchange(done, last), to + first, T{});
        if (in.is_contiguous()) std::copy(in.data<T>() + first, in.data<T>() + last, to + first);
      }
      std::fill(to + done, to + end * cols, T{});
    });
  });
}

}  // namespace gradus::kernel
