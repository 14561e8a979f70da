// Gather and scatter-add, by entire rows where the indices allow it.
#include <gradus/lib/kernels/indexing.hpp>

#include <gradus/lib/kernels/elementwise.hpp>
#include <gradus/lib/kernels/matmul/matrix.hpp>
#include <gradus/lib/kernels/tuning.hpp>
#include <gradus/lib/kernels/walk.hpp>

namespace gradus::kernel {
namespace {

/// Turns an index into an offset along one dimension of an array.
struct IndexedDimension {
  IndexedDimension(const char* op_name, const Array& array, int64_t dim)
      : op(op_name), size(array.shape()[dim]), stride(array.strides()[dim]) {}

  [[nodiscard]] bool contains(int64_t index) const {
    return static_cast<std::uint64_t>(index) < static_cast<std::uint64_t>(size);
  }
  int64_t operator()(int64_t index) const {
    if (!contains(index)) out_of_range(op, index, size);
    return index * stride;
  }
  [[noreturn]] static void out_of_range(const char* op, int64_t index, int64_t size) {
    fail(op, ": expected indices in [0, ", size, "), got ", index);
  }

  /// Starts to load the first cache lines of the row that an index names, if it names one.
  template <class T>
  void prefetch(const T* rows, int64_t index, int64_t length) const {
    if (!contains(index)) return;
    for (const int64_t bytes : {0, 64, 128})
      __builtin_prefetch(rows + index * stride + std::min<int64_t>(length - 1, bytes / sizeof(T)));
  }

  const char* op;
  int64_t size, stride;
};

constexpr int64_t indexed_element_work = 8, indexed_row_work = 2;  // for each element; see parallel.hpp

// Whether the lines along the indexed dimension lie side by side, and share their indices.
bool indexes_rows(const Walk<3>& lines) {
  return lines.count() > 0 && lines.steps() == Walk<3>::Offsets{1, 1, 0};
}

// out[k] = in[indices[k]]
template <class T>
void gather_rows(const Matrix<T>& out, const T* in, const IndexedDimension& dimension, const int64_t* indices,
                 int64_t index_stride) {
  parallel_ranges(out.rows, indexed_row_work * out.cols + 16, [&](int64_t begin, int64_t end) {
    const IndexedDimension offset_of = dimension;
    const Matrix<T> to = out;
    for (int64_t k = begin; k < end; ++k) {
      if (k + tuning::prefetch_rows < end)
        offset_of.prefetch(in, indices[(k + tuning::prefetch_rows) * index_stride], to.cols);
      std::copy_n(in + offset_of(indices[k * index_stride]), to.cols, to.at(k));
    }
  });
}

// out[indices[k]] += in[k]. Each thread adds to its own rows, the ones that it will have in the next op too.
template <class T>
void scatter_add_rows(T* out, const IndexedDimension& offset_of, const Matrix<T>& in, const int64_t* indices,
                      int64_t index_stride) {
  const RowKernel add = row_kernel(Formula::add, dtype_of<T>).run;
  const int64_t work = in.rows * (indexed_row_work * in.cols + 32), pieces = threads_for(work);
  parallel_for(pieces, work, [&](int64_t piece) {
    const int64_t first = offset_of.size * piece / pieces, stop = offset_of.size * (piece + 1) / pieces;
    const auto is_mine = [&](int64_t index) { return index >= first && index < stop; };
    std::array<int64_t, 256> mine;  // found ahead, with no branch to mispredict
    for (int64_t k = 0; k < in.rows;) {
      int64_t count = 0;
      for (; k < in.rows && count < std::ssize(mine); ++k) {
        offset_of(indices[k * index_stride]);  // checks the index
        mine[count] = k;
        count += is_mine(indices[k * index_stride]) ? 1 : 0;
      }
      for (int64_t i = 0; i < count; ++i) {
        offset_of.prefetch(out, indices[mine[std::min(i + tuning::prefetch_rows, count - 1)] * index_stride],
                           in.cols);
        T* row = out + offset_of(indices[mine[i] * index_stride]);
        const std::array<const void*, max_inputs> terms{row, in.at(mine[i])};
        add(in.cols, row, terms.data(), {});
      }
    }
  });
}

}  // namespace

void gather(const char* op, const Array& out, const Array& in, int64_t dim, const Array& index) {
  const Strides across = in.strides().with(dim, 0);
  const std::array strides{&out.strides(), &across, &index.strides()};
  const IndexedDimension dimension(op, in, dim);
  const int64_t depth = out.shape()[dim];
  with_type(out.dtype(), [&]<class T>(T) {
    if (const Walk<3> lines(out.shape().with(dim, 1), strides); indexes_rows(lines)) {
      return lines.parallel_rows(
          indexed_row_work * depth, lines.row_length(), [&](const auto& at, int64_t length) {
            gather_rows<T>({out.data<T>() + at[0], depth, length, out.strides()[dim]}, in.data<T>() + at[1],
                           dimension, index.data<int64_t>() + at[2], index.strides()[dim]);
          });
    }
    const Walk<3> elements(out.shape(), strides);
    elements.parallel_rows(indexed_element_work, 1, [&](const auto& at, int64_t length) {
      const IndexedDimension offset_of = dimension;  // a copy stays in registers
      const int64_t from_step = elements.steps()[1], index_step = elements.steps()[2];
      T* to = out.data<T>() + at[0];
      const T* from = in.data<T>() + at[1];
      const int64_t* indices = index.data<int64_t>() + at[2];
#pragma GCC unroll 4
      for (int64_t j = 0; j < length; ++j) to[j] = from[j * from_step + offset_of(indices[j * index_step])];
    });
  });
}

void scatter_add(const char* op, const Array& out, const Array& in, int64_t dim, const Array& index) {
  // Threads share out the lines along `dim`: no two of those touch the same element.
  const Strides across = out.strides().with(dim, 0);
  const Walk<3> lines(index.shape().with(dim, 1), {&across, &in.strides(), &index.strides()});
  const int64_t depth = index.shape()[dim];
  const bool by_rows = indexes_rows(lines);
  const bool side_by_side = lines.row_length() > 1 && lines.steps()[0] < out.strides()[dim];
  const int64_t grain = by_rows ? lines.row_length() : side_by_side ? 64 : 1;
  const int64_t work = depth * (by_rows ? indexed_row_work : indexed_element_work);
  with_type(out.dtype(), [&]<class T>(T) {
    lines.parallel_rows(work, grain, [&](const auto& at, int64_t count) {
      const IndexedDimension offset_of(op, out, dim);
      const Walk<3>::Offsets step = lines.steps();
      const int64_t from_stride = in.strides()[dim], index_stride = index.strides()[dim];
      T* to = out.data<T>() + at[0];
      T* from = in.data<T>() + at[1];
      const int64_t* indices = index.data<int64_t>() + at[2];
      const auto add = [&](int64_t line, int64_t k) {
        to[line * step[0] + offset_of(indices[line * step[2] + k * index_stride])] +=
            from[line * step[1] + k * from_stride];
      };
      if (by_rows) {
        scatter_add_rows<T>(to, offset_of, {from, depth, count, from_stride}, indices, index_stride);
      } else if (side_by_side) {
        for (int64_t k = 0; k < depth; ++k) {
          for (int64_t line = 0; line < count; ++line) add(line, k);
        }
      } else {
        for (int64_t line = 0; line < count; ++line) {
          for (int64_t k = 0; k < depth; ++k) add(line, k);
        }
      }
    });
  });
}

}  // namespace gradus::kernel
