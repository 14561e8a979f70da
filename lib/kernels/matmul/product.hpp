// Matrix products of any size and layout, on any number of threads.
#pragma once

#include <gradus/lib/kernels/matmul/tile.hpp>

namespace gradus::kernel {

/// The work (see parallel.hpp) of a product.
constexpr int64_t product_work(int64_t rows, int64_t cols, int64_t depth) {
  return rows * cols * (depth + 8) / 8;
}

/// Into how many parts to cut the results of that much work on the tile. The tile's bits don't depend on such
/// cuts, so this is the number of threads; the BLAS's do, so for it the work alone decides.
int64_t product_parts(int64_t work);

/// c = a b, for float or double matrices; the rows of `c` are dense, and the factors have any strides. The
/// shape and the strides choose the method, so the bits don't depend on the number of threads.
template <class T>
void product(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b, const Epilogue<T>& epilogue = {});

/// The same for each matrix of arrays whose leading dimensions agree. They may also be i64.
void batched_product(const Array& c, const Array& a, const Array& b);

}  // namespace gradus::kernel
