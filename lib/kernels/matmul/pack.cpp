// Packing: copies of the factors in the layouts that the micro-kernel and the BLAS read.
#include <gradus/lib/kernels/matmul/blas.hpp>
#include <gradus/lib/kernels/matmul/tile.hpp>

namespace gradus::kernel {

template <class T>
Panels<T>::Panels(int64_t rows, int64_t cols, int64_t factors)
    : tile_(tile_size<T>()),
      // The BLAS takes an ordinary matrix, which is a single panel.
      width_(round_up(std::max<int64_t>(products_use_blas() ? cols : std::min(cols, tile_.cols), 1),
                      tile_.lanes)),
      size_(rows * round_up(cols, width_)),
      space_(factors * size_) {}

template <class T>
RightFactor<T> Panels<T>::pack(const Matrix<T>& b, int64_t factor) const {
  T* const first = space_.data() + factor * size_;
  for (int64_t col = 0; col < b.cols; col += width_) {
    const Matrix<T> panel{first + col * b.rows, b.rows, std::min(width_, b.cols - col), width_};
    const int64_t padding = round_up(panel.cols, tile_.lanes) - panel.cols;
    T zero = 0;  // whatever lay in the unused lanes might be denormal, and slow
    if (padding > 0) copy_matrix<T>(panel.col_range(panel.cols, padding), {&zero, b.rows, padding, 0, 0});
    copy_matrix(panel, b.col_range(col, panel.cols));
  }
  return {first, width_, width_ * b.rows};
}

template <class T>
RightFactor<T> Panels<T>::view_or_pack(const Matrix<T>& b) const {
  if (b.col_stride != 1 || b.cols % tile_.lanes != 0) return pack(b);
  return {b.data, b.row_stride, tile_.cols};
}

// Within a segment, a run of evenly spaced rows is a strided matrix.
template <class T>
void gather(const Matrix<T>& to, const LeftFactor<T>& a) {
  for (int64_t first = 0, end = 1; first < to.rows; first = end++) {
    const int64_t stride = end < to.rows ? a.row(end) - a.row(first) : 0;
    while (end < to.rows && a.row(end) - a.row(end - 1) == stride) ++end;
    for (int64_t s = 0; s < std::ssize(a.segments); ++s) {
      copy_matrix<T>(to.row_range(first, end - first).col_range(s * a.depth, a.depth),
                     {const_cast<T*>(a.row(first)) + a.segments[s], end - first, a.depth, stride, a.step});
    }
  }
}

template class Panels<float>;
template class Panels<double>;
template void gather(const Matrix<float>&, const LeftFactor<float>&);
template void gather(const Matrix<double>&, const LeftFactor<double>&);

}  // namespace gradus::kernel
