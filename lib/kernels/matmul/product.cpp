#include <gradus/lib/kernels/matmul/product.hpp>

#include <gradus/lib/kernels/elementwise.hpp>
#include <gradus/lib/kernels/matmul/blas.hpp>
#include <gradus/lib/runtime/parallel.hpp>

namespace gradus::kernel {
namespace {

// A block of the right factor, this deep and a few tiles wide, stays in the second-level cache while rows of
// the left one pass over it.
constexpr int64_t block_depth = 512;

// Rows that lie this many bytes apart keep hitting the same few cache sets.
constexpr int64_t aliasing_stride = 4096;

// Integers wrap around, as PyTorch's do.
template <class T>
void multiply_integers(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b) {
  for (int64_t row = 0; row < c.rows; ++row) {
    std::fill_n(c.at(row), c.cols, T{});
    for (int64_t k = 0; k < a.cols; ++k) {
      const auto factor = static_cast<std::uint64_t>(*a.at(row, k));
      for (int64_t col = 0; col < c.cols; ++col)
        *c.at(row, col) = static_cast<T>(*c.at(row, col) + factor * *b.at(k, col));
    }
  }
}

template <class T>
void multiply_by_dots(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b, bool accumulate) {
  if (c.cols > c.rows) return multiply_by_dots(c.t(), b.t(), a.t(), accumulate);
  parallel_ranges(c.rows, c.cols * (a.cols + 32) / 2, [&](int64_t begin, int64_t end) {
    constexpr int64_t longest = 16384;  // keeps a long sum accurate
    for (int64_t k = 0; k < a.cols; k += longest) {
      const int64_t depth = std::min(longest, a.cols - k);
      tile_kernels<T>().multiply_by_dots(c.row_range(begin, end - begin),
                                         a.row_range(begin, end - begin).col_range(k, depth),
                                         b.row_range(k, depth), accumulate || k > 0);
    }
  });
}

// Rather than walk down the columns of a wide left factor, it pays to turn them into rows first.
template <class T>
bool thrashes(const Matrix<T>& c, const Matrix<T>& a) {
  return a.col_stride * int64_t{sizeof(T)} >= aliasing_stride && a.cols > 64 &&
         c.cols > tile_kernels<T>().size.cols;
}

// Calls multiply(some rows of c, a dense copy of those of a).
template <class T, class Multiply>
void for_turned_bands(const Matrix<T>& c, const Matrix<T>& a, int64_t band, const Multiply& multiply) {
  const int64_t stride = round_up(a.cols, 32) + 16;
  const pool::Scratch<T> turned(std::min(band, c.rows) * stride);
  for (int64_t row = 0; row < c.rows; row += band) {
    const Matrix<T> rows{turned.data(), std::min(band, c.rows - row), a.cols, stride};
    copy_matrix(rows, a.row_range(row, rows.rows));
    multiply(c.row_range(row, rows.rows), rows);
  }
}

// One block of the right factor against all rows of the left one.
template <class T>
void multiply_block(const Matrix<T>& c, const Matrix<T>& a, const RightFactor<T>& b,
                    const Epilogue<T>& epilogue) {
  const auto multiply = [&](const Matrix<T>& to, const Matrix<T>& rows) {
    multiply_tiles(to, LeftFactor<T>::of(rows), b, epilogue);
  };
  thrashes(c, a) ? for_turned_bands(c, a, 48, multiply) : multiply(c, a);
}

template <class T>
void multiply_in_blocks(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b,
                        const Epilogue<T>& epilogue) {
  const TileSize tile = tile_kernels<T>().size;
  const int64_t depth = a.cols <= block_depth ? a.cols : ceil_div(a.cols, ceil_div(a.cols, block_depth));
  const int64_t width = (depth > block_depth / 2 ? 4 : 8) * tile.cols;
  if (c.cols > width && depth == a.cols && thrashes(c, a)) {  // once for all the blocks
    return for_turned_bands(c, a, 1536, [&](const Matrix<T>& to, const Matrix<T>& rows) {
      multiply_in_blocks(to, rows, b, epilogue);
    });
  }
  // Packing pays when many rows share a block that is spread out in memory.
  const int64_t strips_to_pay = b.row_stride * int64_t{sizeof(T)} >= aliasing_stride ? 4 : 48;
  const bool packs = b.row_stride > 2 * tile.cols && c.rows > strips_to_pay * tile.rows;
  if (!packs && is_readable_in_place(b) && depth == a.cols && c.cols <= width)
    return multiply_block(c, a, in_place(b), epilogue);
  const Panels<T> panels(depth, std::min(width, c.cols));
  for (int64_t col = 0; col < c.cols; col += width) {
    const int64_t cols = std::min(width, c.cols - col);
    for (int64_t k = 0; k < a.cols; k += depth) {
      const Matrix<T> block = b.col_range(col, cols).row_range(k, std::min(depth, a.cols - k));
      Epilogue<T> now = k + depth >= a.cols ? epilogue.from_col(col) : Epilogue<T>{};
      now.accumulate = epilogue.accumulate || k > 0;
      multiply_block(c.col_range(col, cols), a.col_range(k, block.rows),
                     packs ? panels.pack(block) : panels.view_or_pack(block), now);
    }
  }
}

// As c^T = b^T a^T: a large weight is read where it lies, and the small input and output are turned.
template <class T>
void multiply_turned(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b,
                     const Epilogue<T>& epilogue) {
  const TileKernels<T>& kernels = tile_kernels<T>();
  const int64_t lanes = kernels.size.lanes;
  const pool::Scratch<T> space(c.cols * round_up(c.rows, lanes));
  const Matrix<T> turned{space.data(), c.cols, c.rows, round_up(c.rows, lanes)};
  if (epilogue.accumulate) copy_matrix(turned, c.t());
  multiply_in_blocks(turned, b.t(), a.t(), {.accumulate = epilogue.accumulate});
  for (int64_t first = 0; first < c.rows; first += lanes) {  // a band at a time, to finish it in cache
    const Matrix<T> band = c.row_range(first, std::min(lanes, c.rows - first));
    copy_matrix(band, turned.t().row_range(first, band.rows));
    if (!epilogue.is_plain()) kernels.finish(band, epilogue.bias, epilogue.activation);
  }
}

// A result cut into about one part for each thread. Where the cuts fall changes no element's sum. Rows go
// first, so that a thread keeps the part of a matrix that it has in other ops.
class Parts {
 public:
  struct Part {
    int64_t row, rows, col, cols;
  };

  Parts(int64_t rows, int64_t cols, int64_t depth, int64_t threads, const TileSize& tile)
      : rows_(rows), cols_(cols), height_(rows), width_(cols) {
    if (threads == 1) return;
    const bool right_is_largest = depth * cols > rows * (depth + cols);  // no two threads should pack it all
    const int64_t fewest_rows = cols < threads * tile.cols ? tile.rows
                                : right_is_largest         ? rows
                                                           : 8 * tile.rows;
    height_ = ceil_div(rows, std::clamp<int64_t>(rows / fewest_rows, 1, threads));
    const int64_t down = ceil_div(rows, height_);
    width_ = round_up(ceil_div(cols, ceil_div(threads, down)), tile.lanes);
    across_ = ceil_div(cols, width_);
    size_ = down * across_;
  }

  [[nodiscard]] int64_t size() const { return size_; }
  Part operator[](int64_t i) const {
    const int64_t row = i / across_ * height_, col = i % across_ * width_;
    return {row, std::min(height_, rows_ - row), col, std::min(width_, cols_ - col)};
  }

 private:
  int64_t rows_, cols_, height_, width_, across_ = 1, size_ = 1;
};

// Rough cycles for the tile's arithmetic, and for getting the right factor into rows.
template <class T>
int64_t tile_cycles(int64_t rows, const Matrix<T>& b, int64_t lanes) {
  return b.rows * (rows * ceil_div(b.cols, lanes) / 2 + (b.col_stride == 1 ? 0 : b.cols * 6 / lanes));
}

// A weight's gradient sums over the batch, whose halves lie with different threads. Where the factors are
// much larger than the result, the halves are multiplied apart and it is the results that move.
template <class T>
bool suits_halves(const Matrix<T>& c, const Matrix<T>& a, const Epilogue<T>& epilogue) {
  return a.cols > block_depth && a.row_stride == 1 && a.cols * (c.rows + c.cols) > 4 * c.rows * c.cols &&
         epilogue.is_plain();
}

template <class T>
void multiply_with_tiles(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b,
                         const Epilogue<T>& epilogue) {
  const TileSize tile = tile_kernels<T>().size;
  const int64_t turning_back = c.rows * c.cols * 8 / tile.lanes;
  const bool turns =
      tile_cycles(c.rows, b, tile.lanes) > tile_cycles(c.cols, a.t(), tile.lanes) + turning_back;
  const auto multiply = turns ? multiply_turned<T> : multiply_in_blocks<T>;
  const int64_t work = product_work(c.rows, c.cols, a.cols), halves = suits_halves(c, a, epilogue) ? 2 : 1;
  const int64_t threads = threads_for(work), depth = ceil_div(a.cols, halves);
  if (threads == 1 && halves == 1) return multiply(c, a, b, epilogue);

  const Parts parts(turns ? c.cols : c.rows, turns ? c.rows : c.cols, depth, ceil_div(threads, halves), tile);
  const pool::Scratch<T> space(halves == 2 ? c.rows * c.cols : 0);
  const Matrix<T> second{space.data(), c.rows, c.cols};
  parallel_for(halves * parts.size(), work, [&](int64_t piece) {
    Parts::Part p = parts[piece % parts.size()];
    if (turns) p = {p.col, p.cols, p.row, p.rows};
    const int64_t k = piece / parts.size() * depth, count = std::min(depth, a.cols - k);
    multiply((k == 0 ? c : second).row_range(p.row, p.rows).col_range(p.col, p.cols),
             a.row_range(p.row, p.rows).col_range(k, count), b.row_range(k, count).col_range(p.col, p.cols),
             k == 0 ? epilogue.from_col(p.col) : Epilogue<T>{});
  });
  if (halves == 1) return;
  const auto as_array = [](const Matrix<T>& m) {
    return Array::borrow(m.data, {m.rows, m.cols}, {m.row_stride, 1}, dtype_of<T>);
  };
  const Array total = as_array(c), rest = as_array(second);
  apply(Formula::add, total, {&total, &rest});
}

template <class T>
bool is_tiny(const Matrix<T>& c, const Matrix<T>& a) {
  return c.rows * c.cols * a.cols <= 256;
}

template <class T>
[[gnu::noinline]] void multiply_by_best_method(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b,
                                               const Epilogue<T>& epilogue) {
  if (is_tiny(c, a)) {
    tile_kernels<T>().multiply_tiny(c, a, b, {.accumulate = epilogue.accumulate});
  } else if (std::min(c.rows, c.cols) <= 4 && a.cols >= 16 && a.col_stride == 1 && b.row_stride == 1) {
    multiply_by_dots(c, a, b, epilogue.accumulate);
  } else if (blas_suits(c, a, b)) {
    blas_product(c, a, b, epilogue.accumulate);
  } else {
    return multiply_with_tiles(c, a, b, epilogue);
  }
  if (epilogue.is_plain()) return;
  // A single column has no vectors along its rows.
  if (c.cols == 1 && c.row_stride == 1 && epilogue.activation == Activation::none) {
    for (int64_t row = 0; row < c.rows; ++row) c.data[row] += *epilogue.bias;
    return;
  }
  parallel_ranges(c.rows, c.cols + 16, [&](int64_t begin, int64_t end) {
    tile_kernels<T>().finish(c.row_range(begin, end - begin), epilogue.bias, epilogue.activation);
  });
}

}  // namespace

template <class T>
void product(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b, const Epilogue<T>& epilogue) {
  if (is_tiny(c, a) && epilogue.activation == Activation::none)
    return tile_kernels<T>().multiply_tiny(c, a, b, epilogue);
  multiply_by_best_method(c, a, b, epilogue);
}

template void product(const Matrix<float>&, const Matrix<float>&, const Matrix<float>&,
                      const Epilogue<float>&);
template void product(const Matrix<double>&, const Matrix<double>&, const Matrix<double>&,
                      const Epilogue<double>&);

void batched_product(const Array& c, const Array& a, const Array& b) {
  if (c.numel() == 0) return;
  const int64_t rows = c.shape()[c.rank() - 2], cols = c.shape().back(), count = c.numel() / (rows * cols);
  const int64_t work = product_work(rows, cols, a.shape().back()) + 256;
  with_type(c.dtype(), [&]<class T>(T) {
    const auto multiply_range = [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const auto of = [i](const Array& array) { return matrix<T>(array, batch_offset(array, i)); };
        if constexpr (std::floating_point<T>) {
          product(of(c), of(a), of(b));
        } else {
          multiply_integers(of(c), of(a), of(b));
        }
      }
    };
    // A few large matrices are better shared out one at a time.
    const bool one_by_one = count / 8 < get_num_threads() && work > 8 * parallel_work;
    one_by_one ? multiply_range(0, count) : parallel_ranges(count, work, multiply_range);
  });
}

}  // namespace gradus::kernel
