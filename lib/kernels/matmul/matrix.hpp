// A view of a strided matrix, which the kernels pass around.
#pragma once

#include <gradus/lib/core/array.hpp>

namespace gradus {

/// What a product can apply to its result while that is still in cache.
enum class Activation : std::uint8_t { none, relu, tanh };

namespace kernel {

/// A strided matrix that owns nothing.
template <class T>
struct Matrix {
  T* data = nullptr;
  int64_t rows = 0, cols = 0;
  int64_t row_stride = cols, col_stride = 1;

  [[nodiscard]] T* at(int64_t row, int64_t col = 0) const {
    return data + row * row_stride + col * col_stride;
  }
  [[nodiscard]] Matrix t() const { return {data, cols, rows, col_stride, row_stride}; }
  [[nodiscard]] Matrix row_range(int64_t first, int64_t count) const {
    return {at(first), count, cols, row_stride, col_stride};
  }
  [[nodiscard]] Matrix col_range(int64_t first, int64_t count) const {
    return {at(0, first), rows, count, row_stride, col_stride};
  }
  /// Whether a row's elements are next to each other.
  [[nodiscard]] bool has_dense_rows() const { return col_stride == 1 || cols == 1; }
};

/// The last two dimensions of `array`, `offset` elements in.
template <class T>
Matrix<T> matrix(const Array& array, int64_t offset = 0) {
  const int64_t row = array.rank() - 2;
  return {array.data<T>() + offset, array.shape()[row], array.shape()[row + 1], array.strides()[row],
          array.strides()[row + 1]};
}

/// Where matrix number `index` of a batch starts, counting through the leading dimensions.
inline int64_t batch_offset(const Array& array, int64_t index) {
  int64_t offset = 0;
  for (int64_t dim = array.rank() - 3; dim >= 0; --dim) {
    offset += index % array.shape()[dim] * array.strides()[dim];
    index /= array.shape()[dim];
  }
  return offset;
}

/// Copies on the calling thread, transposing in registers where the layouts differ. For any Element.
template <class T>
void copy_matrix(const Matrix<T>& to, const Matrix<T>& from);

}  // namespace kernel
}  // namespace gradus
