// The register tile, on which products, convolution, attention and the recurrent layers are all built.
#pragma once

#include <gradus/lib/kernels/matmul/matrix.hpp>
#include <gradus/lib/kernels/tuning.hpp>

#include <algorithm>

// It is BLIS's design for row-major results. The right factor is packed into panels one tile wide, a block of
// which stays in the L2 cache. A strip of the left factor's rows stays in L1 while it meets each panel, and
// the micro-kernel keeps that tile of the result in registers. Unlike BLIS's, it reads the left factor where
// it lies. Everything here runs on the calling thread.
namespace gradus::kernel {

/// What happens to a product on its way out: c = activation(product + (accumulate ? c : 0) + bias).
template <class T>
struct Epilogue {
  const T* bias = nullptr;  ///< One for each column.
  Activation activation = Activation::none;
  bool accumulate = false;

  /// For the columns from `col` on.
  [[nodiscard]] Epilogue from_col(int64_t col) const {
    return {bias != nullptr ? bias + col : nullptr, activation, accumulate};
  }
};

/// The left factor, which is read one number at a time and so may lie anywhere. Its element (i, s * depth +
/// k) is row(i)[segments[s] + k * step]; that reaches the patches of an image without unrolling them.
template <class T>
struct LeftFactor {
  const T* data = nullptr;
  int64_t row_stride = 0;
  const int64_t* row_offsets = nullptr;  ///< Takes the place of row_stride.
  int64_t depth = 1, step = 1;           ///< There is at least one segment, at least one deep.
  std::span<const int64_t> segments = one_segment;

  static constexpr std::array<int64_t, 1> one_segment{};
  static LeftFactor of(const Matrix<T>& a) {
    return {.data = a.data, .row_stride = a.row_stride, .depth = a.cols, .step = a.col_stride};
  }
  [[nodiscard]] const T* row(int64_t i) const {
    return data + (row_offsets != nullptr ? row_offsets[i] : i * row_stride);
  }
  /// The rows from `first` on.
  [[nodiscard]] LeftFactor from_row(int64_t first) const {
    if (row_offsets != nullptr) return {data, row_stride, row_offsets + first, depth, step, segments};
    return {row(first), row_stride, nullptr, depth, step, segments};
  }
  [[nodiscard]] int64_t total_depth() const { return depth * std::ssize(segments); }
  [[nodiscard]] bool is_matrix() const { return row_offsets == nullptr && segments.size() == 1; }
  /// All of it, if is_matrix().
  [[nodiscard]] Matrix<T> first_segment(int64_t rows) const {
    return {const_cast<T*>(data) + segments[0], rows, depth, row_stride, step};
  }
};

enum class PanelFormat : std::uint8_t {
  plain,
  bfloat16_pairs,  ///< See bfloat16.hpp. multiply_tiles() then rounds the left factor too.
};

/// The right factor, which is read in full vectors, from panels of one tile's width. Panels makes it.
template <class T>
struct RightFactor {
  T* data = nullptr;
  int64_t row_stride = 0, panel_stride = 0;
  PanelFormat format = PanelFormat::plain;
};

/// c = a b. The rows of `c` are dense; `c_rows`, unless null, holds their offsets.
template <class T>
void multiply_tiles(const Matrix<T>& c, const LeftFactor<T>& a, const RightFactor<T>& b,
                    const Epilogue<T>& epilogue = {}, const int64_t* c_rows = nullptr);

/// Adds the bias, unless null, to `c`, whose rows are dense, and applies the activation.
template <class T>
void apply_epilogue(const Matrix<T>& c, const T* bias, Activation activation);

/// In elements, for the chosen SIMD target.
struct TileSize {
  int64_t lanes, rows, cols;

  /// A matrix whose rows are full vectors is a right factor as it lies.
  template <class T>
  [[nodiscard]] bool reads_in_place(const Matrix<T>& b) const {
    return b.col_stride == 1 && (b.cols & (lanes - 1)) == 0;
  }
  template <class T>
  [[nodiscard]] RightFactor<T> in_place(const Matrix<T>& b) const {
    return {b.data, b.row_stride, cols};
  }

  /// The width of a block of the right factor that is this deep.
  [[nodiscard]] int64_t block_cols(int64_t depth) const {
    return cols * std::max<int64_t>(tuning::block_panel_rows / std::max<int64_t>(depth, 1), 1);
  }
};

template <class T>
TileSize tile_size();

/// The format for a product of that size, at the present precision. Ask about the entire product, and not
/// about one thread's part.
template <class T>
PanelFormat panel_format(int64_t depth, int64_t cols);

/// Room to pack `factors` right factors of up to `rows` by `cols`.
template <class T>
class Panels {
 public:
  Panels(int64_t rows, int64_t cols, int64_t factors = 1)
      : Panels(rows, cols, factors, panel_format<T>(rows, cols)) {}
  Panels(int64_t rows, int64_t cols, int64_t factors, PanelFormat format);

  RightFactor<T> pack(const Matrix<T>& b, int64_t factor = 0) const;
  /// `b` where it lies, if its rows are full vectors and need no rounding.
  RightFactor<T> view_or_pack(const Matrix<T>& b) const;

 private:
  TileSize tile_;
  PanelFormat format_;
  int64_t width_, size_;  ///< Of a panel, and of a factor.
  pool::Scratch<T> space_;
};

/// How many rows a factor of this depth has once it is packed.
constexpr int64_t packed_depth(int64_t depth, PanelFormat format) {
  return format == PanelFormat::plain ? depth : ceil_div(depth, 2);
}

/// A stride for packed rows: an odd number of cache lines, so that they fall into different cache sets.
template <class T>
constexpr int64_t unaliased_stride(int64_t cols) {
  constexpr int64_t line = pool::alignment / sizeof(T);
  return (ceil_div(cols, line) | 1) * line;
}

/// Copies the first `to.rows` rows of `a` into an ordinary matrix.
template <class T>
void gather(const Matrix<T>& to, const LeftFactor<T>& a);

}  // namespace gradus::kernel
