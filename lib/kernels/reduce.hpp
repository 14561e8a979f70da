// Sums, maxima and minima over any dimensions of an array.
#pragma once

#include <gradus/lib/kernels/matmul/matrix.hpp>
#include <gradus/lib/runtime/parallel.hpp>

namespace gradus::kernel {

enum class ReduceOp : std::uint8_t { sum, max, min, sum_of_squares };

/// Reduces `in` (for a sum not boolean, and for squares real) to `kept`: its shape with 1 in each reduced
/// dimension. `out` is contiguous and has as many elements as `kept`. Sums are taken in blocks that the shape
/// fixes; a max or a min propagates NaN.
void reduce(ReduceOp op, const Array& out, const Array& in, const Shape& kept);

/// out[j] = the reduction of column j, on one thread. `in` is real and not empty, with dense rows or columns.
template <class T>
void reduce_columns(ReduceOp op, T* out, const Matrix<T>& in);

/// The index along `dim` of the first largest (or smallest) element, into a contiguous i64 array.
void arg_reduce(ReduceOp op, const Array& indices, const Array& in, int64_t dim);

/// A parallel sum into the contiguous array `total`, with the same bits at any thread count. For each range,
/// `add(sums, begin, end)` adds its terms to partial sums of its own, which start as total.numel() zeros.
template <class T, class Add>
void sum_over_ranges(const Array& total, const Ranges& ranges, const Add& add) {
  const Array partial({ranges.size(), total.numel()}, dtype_of<T>);
  ranges.run([&](int64_t range, int64_t begin, int64_t end) {
    T* sums = partial.data<T>() + range * total.numel();
    std::fill_n(sums, total.numel(), T{});
    add(sums, begin, end);
  });
  reduce(ReduceOp::sum, total, partial, {1, total.numel()});
}

}  // namespace gradus::kernel
