// The loops behind flip, tril and triu.
#include <gradus/lib/kernels/rearranging.hpp>

#include <gradus/lib/kernels/loop.hpp>
#include <gradus/lib/kernels/matmul/matrix.hpp>
#include <gradus/lib/runtime/parallel.hpp>

namespace gradus::kernel {

Array flipped(const Array& array, const Dims& dims) {
  Strides strides = array.strides();
  int64_t start = 0;
  for (const int64_t dim : dims) {
    start += (array.shape()[dim] - 1) * strides[dim];
    strides[dim] = -strides[dim];
  }
  return array.view(array.shape(), strides, start);
}

void keep_band(const Array& out, const Array& in, int64_t lowest, int64_t highest) {
  if (out.numel() == 0) return;
  const int64_t rows = out.shape()[out.rank() - 2], cols = out.shape().back();
  // A row that is scattered over memory is cheaper to get by transposing the entire array.
  const bool by_rows = in.is_contiguous() || (in.strides().back() <= 2 && cols >= 64);
  if (!by_rows) copy(out, in);
  lowest = std::clamp(lowest, -rows, cols);
  highest = std::clamp(highest, -rows, cols);
  with_type(out.dtype(), [&]<class T>(T) {
    parallel_ranges(out.numel() / cols, 2 * cols, [&](int64_t begin, int64_t end) {
      T* to = out.data<T>();
      int64_t done = begin * cols;
      for (int64_t line = begin; line < end; ++line) {
        const int64_t row = line % rows, start = line * cols;
        const int64_t first = std::clamp(row + lowest, int64_t{0}, cols);
        const int64_t last = std::clamp(row + highest + 1, int64_t{0}, cols);
        std::fill(to + std::exchange(done, start + last), to + start + first, T{});
        if (in.is_contiguous()) {
          std::copy(in.data<T>() + start + first, in.data<T>() + start + last, to + start + first);
        } else if (by_rows && first < last) {
          const Matrix<T> source = matrix<T>(in, batch_offset(in, line / rows)).row_range(row, 1);
          copy_matrix<T>({to + start + first, 1, last - first}, source.col_range(first, last - first));
        }
      }
      std::fill(to + done, to + end * cols, T{});
    });
  });
}

}  // namespace gradus::kernel
