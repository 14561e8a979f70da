#pragma once

#include <gradus/lib/kernels/matmul/matrix.hpp>

#include <algorithm>

// The register tile, on which products, convolution, attention and the recurrent layers are all built.
// Everything here runs on the calling thread.
namespace gradus::kernel {

/// What happens to a product on its way out: c = activation(product + bias + (accumulate ? c : 0)).
template <class T>
struct Epilogue {
  const T* bias = nullptr;  ///< One for each column.
  Activation activation = Activation::none;
  bool accumulate = false;

  /// Whether the sum leaves as it is.
  [[nodiscard]] bool is_plain() const { return bias == nullptr && activation == Activation::none; }
  /// For the columns from `col` on.
  [[nodiscard]] Epilogue from_col(int64_t col) const {
    return {bias != nullptr ? bias + col : nullptr, activation, accumulate};
  }
};

/// The left factor, which is read one number at a time and so may lie anywhere. Its element (i, s * depth +
/// k) is data[row(i) + segments[s] + k * step]; that reaches the patches of an image without unrolling them.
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
};

/// The right factor, which is read in whole vectors, from panels of one tile's width.
template <class T>
struct RightFactor {
  const T* data = nullptr;
  int64_t row_stride = 0, panel_stride = 0;
};

struct TileSize {
  int64_t lanes, rows, cols;
};

/// The chosen SIMD target's kernels.
template <class T>
struct TileKernels {
  TileSize size;
  /// c = a b. The rows of `c` are dense; `c_rows`, unless null, holds their offsets.
  void (*multiply)(const Matrix<T>& c, const LeftFactor<T>& a, const RightFactor<T>& b,
                   const Epilogue<T>& epilogue, const int64_t* c_rows);
  /// c = a b by dot products, for a `c` of few columns. `a` has dense rows and `b` dense columns.
  void (*multiply_by_dots)(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b, bool accumulate);
  /// c = a b with no preparation, for products so small that choosing a method would cost more than it saves.
  /// It leaves the activation out.
  void (*multiply_tiny)(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b,
                        const Epilogue<T>& epilogue);
  /// Adds the bias to `c`, whose rows are dense, and applies the activation.
  void (*finish)(const Matrix<T>& c, const T* bias, Activation activation);
};

template <class T>
TileKernels<T> choose_tile_kernels();

template <class T>
[[gnu::always_inline]] inline const TileKernels<T>& tile_kernels() {
  static const TileKernels<T> chosen = choose_tile_kernels<T>();
  return chosen;
}

template <class T>
void multiply_tiles(const Matrix<T>& c, const LeftFactor<T>& a, const RightFactor<T>& b,
                    const Epilogue<T>& epilogue = {}, const int64_t* c_rows = nullptr) {
  tile_kernels<T>().multiply(c, a, b, epilogue, c_rows);
}

/// The same for a packed `b` of any size: a few of its panels at a time, so that they stay in cache.
template <class T>
void multiply_panels(const Matrix<T>& c, const LeftFactor<T>& a, const RightFactor<T>& b,
                     const Epilogue<T>& epilogue = {}, const int64_t* c_rows = nullptr) {
  const int64_t panels = std::max<int64_t>(1, (512 << 10) / sizeof(T) / std::max<int64_t>(b.panel_stride, 1));
  const int64_t width = panels * tile_kernels<T>().size.cols;
  for (int64_t col = 0; col < c.cols; col += width) {
    multiply_tiles(c.col_range(col, std::min(width, c.cols - col)), a,
                   {b.data + col / width * panels * b.panel_stride, b.row_stride, b.panel_stride},
                   epilogue.from_col(col), c_rows);
  }
}

template <class T>
bool is_readable_in_place(const Matrix<T>& b) {
  return b.col_stride == 1 && (b.cols & (tile_kernels<T>().size.lanes - 1)) == 0;
}

template <class T>
RightFactor<T> in_place(const Matrix<T>& b) {
  return {b.data, b.row_stride, tile_kernels<T>().size.cols};
}

/// Room to lay right factors of up to `rows` by `cols` out in panels.
template <class T>
class Panels {
 public:
  Panels(int64_t rows, int64_t cols, int64_t factors = 1)
      : tile_(tile_kernels<T>().size),
        width_(std::min(tile_.cols, round_up(std::max<int64_t>(cols, 1), tile_.lanes))),
        size_(rows * round_up(cols, width_)),
        space_(factors * size_) {}

  RightFactor<T> pack(const Matrix<T>& b, int64_t factor = 0) const {
    for (int64_t col = 0; col < b.cols; col += width_) {
      const int64_t cols = std::min(width_, b.cols - col), padding = round_up(cols, tile_.lanes) - cols;
      T* panel = space_.data() + factor * size_ + col * b.rows;
      T zero = 0;  // whatever lay in the unused lanes might be denormal, and slow
      if (padding > 0)
        copy_matrix<T>({panel + cols, b.rows, padding, width_}, {&zero, b.rows, padding, 0, 0});
      copy_matrix<T>({panel, b.rows, cols, width_}, b.col_range(col, cols));
    }
    return {space_.data() + factor * size_, width_, width_ * b.rows};
  }

  RightFactor<T> view_or_pack(const Matrix<T>& b) const {
    return is_readable_in_place(b) ? in_place(b) : pack(b);
  }

 private:
  TileSize tile_;
  int64_t width_, size_;
  pool::Scratch<T> space_;
};

}  // namespace gradus::kernel
