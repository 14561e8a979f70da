#pragma once

#include <gradus/lib/kernels/matmul/matrix.hpp>

namespace gradus::kernel {

enum class Fold : std::uint8_t { sum, max, min, sum_of_squares };

/// Folds `in` (for a sum not boolean, and for squares real) down to `kept`: its shape with 1 in each folded
/// dimension. `out` is contiguous and has as many elements as `kept`. Sums are taken in blocks that the shape
/// fixes; NaN wins a max or a min.
void reduce(Fold fold, const Array& out, const Array& in, const Shape& kept);

/// out[j] = the fold of column j, on one thread. `in` is real and not empty, with dense rows or columns.
template <class T>
void fold_columns(Fold fold, T* out, const Matrix<T>& in);

/// The index along `dim` of the first largest (or smallest) element, into a contiguous i64 array.
void arg_reduce(Fold fold, const Array& indices, const Array& in, int64_t dim);

}  // namespace gradus::kernel
