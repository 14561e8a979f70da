#include <gradus/lib/indexing.hpp>
#include <gradus/lib/walk.hpp>

namespace gradus::kernel {
namespace {

/// Turns an index into an offset along one dimension of an array.
struct IndexedDimension {
  IndexedDimension(const char* op_name, const Array& array, int64_t dim)
      : op(op_name), size(array.shape()[dim]), stride(array.strides()[dim]) {}

  int64_t operator()(int64_t index) const {
    if (index < 0 || index >= size) out_of_range(op, index, size);
    return index * stride;
  }
  [[noreturn]] static void out_of_range(const char* op, int64_t index, int64_t size) {
    fail(op, ": expected indices in [0, ", size, "), got ", index);
  }

  const char* op;
  int64_t size, stride;
};

constexpr int64_t indexed_element_work = 8, indexed_row_work = 2;

}  // namespace

void gather(const char* op, const Array& out, const Array& in, int64_t dim, const Array& index) {
  const Strides across = in.strides().with(dim, 0);
  const Walk<3> walk(out.shape(), {&out.strides(), &across, &index.strides()});
  const bool whole_rows = walk.steps() == Walk<3>::Offsets{1, 1, 0};
  with_type(out.dtype(), [&]<class T>(T) {
    walk.parallel_rows(whole_rows ? indexed_row_work : indexed_element_work, 1,
                       [&](const auto& at, int64_t length) {
                         const IndexedDimension offset_of(op, in, dim);
                         const auto [to_step, from_step, index_step] = walk.steps();
                         T* to = out.data<T>() + at[0];
                         const T* from = in.data<T>() + at[1];
                         const int64_t* indices = index.data<int64_t>() + at[2];
                         if (whole_rows) {
                           std::copy_n(from + offset_of(*indices), length, to);
                           return;
                         }
#pragma GCC unroll 4
                         for (int64_t j = 0; j < length; ++j)
                           to[j * to_step] = from[j * from_step + offset_of(indices[j * index_step])];
                       });
  });
}

void scatter_add(const char* op, const Array& out, const Array& in, int64_t dim, const Array& index) {
  // Threads share out the lines along `dim`: no two of those touch the same element.
  const Strides across = out.strides().with(dim, 0);
  const Walk<3> lines(index.shape().with(dim, 1), {&across, &in.strides(), &index.strides()});
  const int64_t depth = index.shape()[dim];
  const bool whole_rows = lines.steps() == Walk<3>::Offsets{1, 1, 0};
  const bool side_by_side = lines.row_length() > 1 && lines.steps()[0] < out.strides()[dim];
  const int64_t work = depth * (whole_rows ? indexed_row_work : indexed_element_work);
  with_type(out.dtype(), [&]<class T>(T) {
    lines.parallel_rows(work, side_by_side ? 64 : 1, [&](const auto& at, int64_t count) {
      const IndexedDimension offset_of(op, out, dim);
      const Walk<3>::Offsets step = lines.steps();
      const int64_t from_stride = in.strides()[dim], index_stride = index.strides()[dim];
      T* to = out.data<T>() + at[0];
      const T* from = in.data<T>() + at[1];
      const int64_t* indices = index.data<int64_t>() + at[2];
      const auto add = [&](int64_t line, int64_t k) {
        to[line * step[0] + offset_of(indices[line * step[2] + k * index_stride])] +=
            from[line * step[1] + k * from_stride];
      };
      if (whole_rows) {
        for (int64_t k = 0; k < depth; ++k) {
          T* row = to + offset_of(indices[k * index_stride]);
          for (int64_t line = 0; line < count; ++line) row[line] += from[line + k * from_stride];
        }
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
