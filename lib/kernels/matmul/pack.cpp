// Packing: copies of the factors in the layouts that the micro-kernel and the BLAS read.
#include <gradus/lib/kernels/matmul/bfloat16.hpp>
#include <gradus/lib/kernels/matmul/blas.hpp>
#include <gradus/lib/kernels/matmul/precision.hpp>
#include <gradus/lib/kernels/matmul/tile.hpp>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/lib/kernels/matmul/pack.cpp>
#include <hwy/foreach_target.h>

#include <gradus/lib/kernels/simd/kernel.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

// Row by row and not panel by panel, so that `b` is read in runs of several cache lines.
template <class T>
void pack_dense_rows(const RightFactor<T> panels, const Matrix<T> b) {
  const int64_t width = panels.row_stride, ahead = tuning::packing_prefetch_rows * b.row_stride;
  for (int64_t row = 0; row < b.rows; ++row) {
    const T* from = b.at(row);
    T* to = panels.data + row * width;
    int64_t col = 0;  // within the panel
    for_lanes<T>(b.cols, [&](auto at) __attribute__((always_inline)) {
      __builtin_prefetch(from + ahead + at.offset);
      store(to + col, at.load(from));
      col += lanes<T>;
      if (col < width) return;
      col = 0;
      to += panels.panel_stride;
    });
  }
}

GRADUS_EXPORT_REAL(pack_dense_rows)

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::kernel {

HWY_EXPORT(pack_dense_rows_versions);

template <class T>
PanelFormat panel_format(int64_t depth, int64_t cols) {
  const bool rounds = std::same_as<T, float> && get_float32_matmul_precision() == Precision::medium &&
                      std::min(depth, cols) >= tuning::bfloat16_least_size &&
                      bfloat16_support() != Bfloat16Support::none && !products_use_blas();
  return rounds ? PanelFormat::bfloat16_pairs : PanelFormat::plain;
}

template <class T>
Panels<T>::Panels(int64_t rows, int64_t cols, int64_t factors, PanelFormat format)
    : tile_(tile_size<T>()),
      format_(format),
      // The BLAS takes an ordinary matrix, which is a single panel.
      width_(round_up(std::max<int64_t>(products_use_blas() ? cols : std::min(cols, tile_.cols), 1),
                      tile_.lanes)),
      size_(packed_depth(rows, format) * round_up(cols, width_)),
      space_(factors * size_) {}

template <class T>
RightFactor<T> Panels<T>::pack(const Matrix<T>& b, int64_t factor) const {
  T* const first = space_.data() + factor * size_;
  const int64_t depth = packed_depth(b.rows, format_);
  const RightFactor<T> packed{first, width_, width_ * depth, format_};
  if (b.col_stride == 1 && format_ == PanelFormat::plain) {
    GRADUS_DISPATCH_REAL(pack_dense_rows, T)(packed, b);
    return packed;
  }
  for (int64_t col = 0; col < b.cols; col += width_) {
    const Matrix<T> panel{first + col * depth, depth, std::min(width_, b.cols - col), width_};
    const int64_t padding = round_up(panel.cols, tile_.lanes) - panel.cols;
    T zero = 0;  // whatever lay in the unused lanes might be denormal, and slow
    if (padding > 0) copy_matrix<T>(panel.col_range(panel.cols, padding), {&zero, depth, padding, 0, 0});
    if (format_ == PanelFormat::plain) {
      copy_matrix(panel, b.col_range(col, panel.cols));
    } else if constexpr (std::same_as<T, float>) {
      pack_pairs(panel.t(), b.col_range(col, panel.cols).t());
    }
  }
  return packed;
}

template <class T>
RightFactor<T> Panels<T>::view_or_pack(const Matrix<T>& b) const {
  return format_ == PanelFormat::plain && tile_.reads_in_place(b) ? tile_.in_place(b) : pack(b);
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

template PanelFormat panel_format<float>(int64_t, int64_t);
template PanelFormat panel_format<double>(int64_t, int64_t);
template class Panels<float>;
template class Panels<double>;
template void gather(const Matrix<float>&, const LeftFactor<float>&);
template void gather(const Matrix<double>&, const LeftFactor<double>&);

}  // namespace gradus::kernel
#endif
