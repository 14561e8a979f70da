// Gather and scatter-add, by entire rows where the indices allow it.
#include <gradus/lib/kernels/indexing.hpp>

#include <gradus/lib/kernels/elementwise.hpp>
#include <gradus/lib/kernels/matmul/matrix.hpp>
#include <gradus/lib/kernels/tuning.hpp>
#include <gradus/lib/kernels/walk.hpp>

#include <functional>
#include <numeric>
#include <span>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/lib/kernels/indexing.cpp>
#include <hwy/foreach_target.h>

#include <gradus/lib/kernels/simd/kernel.hpp>

#include <hwy/cache_control.h>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

// Copies entire cache lines straight to memory, without first reading what they held.
void stream_lines(void* to, const void* from, int64_t bytes) {
  for (int64_t i = 0; i < bytes / int64_t{sizeof(float)}; i += lanes<float>)
    hn::Stream(load(static_cast<const float*>(from) + i).raw, Tag<float>(), static_cast<float*>(to) + i);
}

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::kernel {

HWY_EXPORT(stream_lines);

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

  /// Starts to load the first cache lines of the row that an index names, if it names one. Unless it is
  /// inlined early, GCC finds that it has no effect and drops the call.
  template <class T>
  [[gnu::always_inline]] void prefetch(const T* rows, int64_t index, int64_t length) const {
    if (!contains(index)) return;
    const auto* row = reinterpret_cast<const char*>(rows + index * stride);
    const int64_t bytes = std::min<int64_t>(length * sizeof(T), tuning::prefetch_row_bytes);
    for (int64_t byte = 0; byte < bytes; byte += pool::alignment) __builtin_prefetch(row + byte);
  }

  const char* op;
  int64_t size, stride;
};

// The work (see parallel.hpp) of an element with an index of its own, of one in an indexed row, and of
// finding a row.
constexpr int64_t indexed_element_work = 8, indexed_row_work = 2, row_lookup_work = 32;

// Whether the lines along the indexed dimension lie side by side, and share their indices.
bool indexes_rows(const Walk<3>& lines) {
  return lines.count() > 0 && lines.steps() == Walk<3>::Offsets{1, 1, 0};
}

// out[k] = in[indices[k]]
template <class T>
void gather_rows(const Matrix<T>& out, const T* in, const IndexedDimension& dimension, const int64_t* indices,
                 int64_t index_stride) {
  const int64_t row_bytes = out.cols * sizeof(T);
  const bool streams = is_real(dtype_of<T>) && out.rows * row_bytes >= tuning::streamed_bytes &&
                       (reinterpret_cast<std::uintptr_t>(out.data) | row_bytes | out.row_stride * sizeof(T)) %
                               pool::alignment ==
                           0;
  const auto stream = GRADUS_DISPATCH(stream_lines);
  parallel_ranges(out.rows, indexed_row_work * out.cols + row_lookup_work, [&](int64_t begin, int64_t end) {
    const IndexedDimension offset_of = dimension;
    const Matrix<T> to = out;
    for (int64_t k = begin; k < end; ++k) {
      if (k + tuning::prefetch_rows < end)
        offset_of.prefetch(in, indices[(k + tuning::prefetch_rows) * index_stride], to.cols);
      const T* row = in + offset_of(indices[k * index_stride]);
      if (streams) {
        stream(to.at(k), row, row_bytes);
      } else {
        std::copy_n(row, to.cols, to.at(k));
      }
    }
    if (streams) hwy::FlushStream();
  });
}

// The positions of some indices, grouped by the thread that owns the row which each names. Threads own equal
// runs of rows, the ones that they will have in the next op too. Each first sorts its share of the positions.
class PositionsByOwner {
 public:
  PositionsByOwner(int64_t owners, const IndexedDimension& dimension, const int64_t* indices, int64_t count,
                   int64_t stride)
      : owners_(owners), positions_(count), bounds_(owners * (owners + 1)) {
    constexpr int fraction_bits = 48;
    const int64_t owners_per_row = (owners << fraction_bits) / std::max<int64_t>(dimension.size, 1);
    const auto owner_of = [=](int64_t k) { return indices[k * stride] * owners_per_row >> fraction_bits; };
    parallel_for(owners, row_lookup_work * count, [&](int64_t share) {
      const int64_t begin = count * share / owners, end = count * (share + 1) / owners;
      pool::Vector<int64_t> next(owners + 1);
      for (int64_t k = begin; k < end; ++k) {
        dimension(indices[k * stride]);  // checks the index
        ++next[owner_of(k) + 1];
      }
      next[0] = begin;
      std::partial_sum(next.begin(), next.end(), next.begin());
      std::copy(next.begin(), next.end(), &bounds_[share * (owners + 1)]);
      for (int64_t k = begin; k < end; ++k) positions_[next[owner_of(k)]++] = k;
    });
  }

  /// Those in one share, in ascending order.
  [[nodiscard]] std::span<const int64_t> of(int64_t owner, int64_t share) const {
    const int64_t* bound = &bounds_[share * (owners_ + 1) + owner];
    return {positions_.data() + bound[0], positions_.data() + bound[1]};
  }

 private:
  int64_t owners_;
  pool::Scratch<int64_t> positions_, bounds_;  // the bounds are [share, owner + 1]
};

// out[indices[k]] += in[k], in the order of k.
template <class T>
void scatter_add_rows(T* out, const IndexedDimension& offset_of, const Matrix<T>& in, const int64_t* indices,
                      int64_t index_stride) {
  const RowKernel add = row_kernel(Formula::add, dtype_of<T>).run;
  const auto add_rows = [&](int64_t count, const auto& position) {
    for (int64_t i = 0; i < count; ++i) {
      const int64_t k = position(i), ahead = position(std::min(i + tuning::prefetch_rows, count - 1));
      offset_of.prefetch(out, indices[ahead * index_stride], in.cols);
      T* row = out + offset_of(indices[k * index_stride]);
      const std::array<const void*, max_inputs> terms{row, in.at(k)};
      add(in.cols, row, terms.data(), {});
    }
  };
  const int64_t work = in.rows * (indexed_row_work * in.cols + row_lookup_work), owners = threads_for(work);
  if (owners == 1) return add_rows(in.rows, std::identity());
  const PositionsByOwner positions(owners, offset_of, indices, in.rows, index_stride);
  parallel_for(owners, work, [&](int64_t owner) {
    for (int64_t share = 0; share < owners; ++share) {
      const std::span<const int64_t> mine = positions.of(owner, share);
      add_rows(std::ssize(mine), [=](int64_t i) { return mine[i]; });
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
  const int64_t grain = by_rows ? lines.row_length() : side_by_side ? tuning::scatter_columns : 1;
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
#endif
