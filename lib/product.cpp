#include <gradus/lib/product.hpp>

#include <gradus/lib/blas.hpp>
#include <gradus/lib/parallel.hpp>

namespace gradus::kernel {
namespace {

// A block of the right factor, this deep and four tiles wide, stays in the second-level cache while rows of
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

// One block of the right factor against all rows of the left one.
template <class T>
void multiply_block(const Matrix<T>& c, const Matrix<T>& a, const RightFactor<T>& b,
                    const Epilogue<T>& epilogue) {
  // Rather than walk down the columns of a wide matrix, turn them into rows first.
  const bool thrashes = a.col_stride * int64_t{sizeof(T)} >= aliasing_stride && a.cols > 64 &&
                        c.cols > tile_kernels<T>().size.cols;
  if (!thrashes) return multiply_tiles(c, LeftFactor<T>::of(a), b, epilogue);
  constexpr int64_t band = 48;
  const int64_t stride = round_up(a.cols, 32) + 16;
  const pool::Scratch<T> turned(band * stride);
  for (int64_t row = 0; row < c.rows; row += band) {
    const Matrix<T> rows{turned.data(), std::min(band, c.rows - row), a.cols, stride};
    copy_matrix(rows, a.row_range(row, rows.rows));
    multiply_tiles(c.row_range(row, rows.rows), LeftFactor<T>::of(rows), b, epilogue);
  }
}

template <class T>
void multiply_in_blocks(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b,
                        const Epilogue<T>& epilogue) {
  const TileSize tile = tile_kernels<T>().size;
  const int64_t depth = a.cols <= block_depth ? a.cols : ceil_div(a.cols, ceil_div(a.cols, block_depth));
  const int64_t width = (depth > block_depth / 2 ? 4 : 8) * tile.cols;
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

// Calls part(row, rows, col, cols) for parts of a result, about one for each thread. Where they are cut
// changes no element's sum. Rows go first, so that a thread keeps the part of a matrix that it has in other
// ops.
template <class Part>
void split_among_threads(int64_t rows, int64_t cols, int64_t depth, const TileSize& tile, const Part& part) {
  const int64_t work = product_work(rows, cols, depth);
  const int64_t threads =
      work < parallel_work ? 1 : std::min<int64_t>(get_num_threads(), work * 2 / parallel_work);
  if (threads == 1) return part(0, rows, 0, cols);
  const bool right_is_largest =
      depth * cols > rows * (depth + cols);  // then no two threads should pack the same part
  const int64_t fewest_rows = cols < threads * tile.cols ? tile.rows
                              : right_is_largest         ? rows
                                                         : 8 * tile.rows;
  const int64_t height = ceil_div(rows, std::clamp<int64_t>(rows / fewest_rows, 1, threads));
  const int64_t down = ceil_div(rows, height);
  const int64_t width = round_up(ceil_div(cols, ceil_div(threads, down)), tile.lanes),
                across = ceil_div(cols, width);
  parallel_for(down * across, work, [&](int64_t piece) {
    const int64_t row = piece / across * height, col = piece % across * width;
    part(row, std::min(height, rows - row), col, std::min(width, cols - col));
  });
}

// Rough cycles for the tile's arithmetic, and for getting the right factor into rows.
template <class T>
int64_t tile_cycles(int64_t rows, const Matrix<T>& b, int64_t lanes) {
  return b.rows * (rows * ceil_div(b.cols, lanes) / 2 + (b.col_stride == 1 ? 0 : b.cols * 6 / lanes));
}

template <class T>
void multiply_with_tiles(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b,
                         const Epilogue<T>& epilogue) {
  const TileKernels<T>& kernels = tile_kernels<T>();
  const TileSize tile = kernels.size;
  const int64_t turning_back = c.rows * c.cols * 8 / tile.lanes;
  if (tile_cycles(c.rows, b, tile.lanes) <= tile_cycles(c.cols, a.t(), tile.lanes) + turning_back) {
    split_among_threads(
        c.rows, c.cols, a.cols, tile, [&](int64_t row, int64_t rows, int64_t col, int64_t cols) {
          multiply_in_blocks(c.row_range(row, rows).col_range(col, cols), a.row_range(row, rows),
                             b.col_range(col, cols), epilogue.from_col(col));
        });
    return;
  }
  // c^T = b^T a^T: a layer's large weight is read where it lies, and its small input and output are turned.
  split_among_threads(c.cols, c.rows, a.cols, tile,
                      [&](int64_t col, int64_t cols, int64_t row, int64_t rows) {
                        const Matrix<T> part = c.row_range(row, rows).col_range(col, cols);
                        const pool::Scratch<T> space(cols * round_up(rows, tile.lanes));
                        const Matrix<T> turned{space.data(), cols, rows, round_up(rows, tile.lanes)};
                        if (epilogue.accumulate) copy_matrix(turned, part.t());
                        multiply_in_blocks(turned, b.col_range(col, cols).t(), a.row_range(row, rows).t(),
                                           {.accumulate = epilogue.accumulate});
                        for (int64_t first = 0; first < rows;
                             first += tile.lanes) {  // a band at a time, to finish it in cache
                          const Matrix<T> band = part.row_range(first, std::min(tile.lanes, rows - first));
                          copy_matrix(band, turned.t().row_range(first, band.rows));
                          if (epilogue.bias != nullptr || epilogue.activation != Activation::none) {
                            kernels.finish(band, epilogue.from_col(col).bias, epilogue.activation);
                          }
                        }
                      });
}

template <class T>
[[gnu::noinline]] void multiply_by_best_method(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b,
                                               const Epilogue<T>& epilogue) {
  if (std::min(c.rows, c.cols) <= 4 && a.cols >= 16 && a.col_stride == 1 && b.row_stride == 1) {
    multiply_by_dots(c, a, b, epilogue.accumulate);
  } else if (blas_suits(c, a, b)) {
    blas_product(c, a, b, epilogue.accumulate);
  } else {
    return multiply_with_tiles(c, a, b, epilogue);
  }
  if (epilogue.bias == nullptr && epilogue.activation == Activation::none) return;
  if (c.cols == 1 && c.row_stride == 1 &&
      epilogue.activation == Activation::none) {  // no vector along the rows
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
  if (c.rows * c.cols * a.cols <= 256) return tile_kernels<T>().multiply_tiny(c, a, b, epilogue);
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
