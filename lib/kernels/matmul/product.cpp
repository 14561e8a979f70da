// The choice of a method for each product, its blocks, and its threads.
#include <gradus/lib/kernels/matmul/product.hpp>

#include <gradus/lib/kernels/matmul/blas.hpp>
#include <gradus/lib/kernels/matmul/direct.hpp>
#include <gradus/lib/kernels/matmul/partition.hpp>
#include <gradus/lib/runtime/parallel.hpp>

#include <bit>
#include <numeric>

namespace gradus::kernel {
namespace {

enum class Method : std::uint8_t {
  tiny,             // a plain loop, which prepares nothing
  dots,             // dot products, for a result of very few rows or columns
  tile,             // the register tile
  transposed_tile,  // the same on c^T = b^T a^T
  blas,
};

// Rough cycles for the tile's arithmetic, and for transposing a right factor whose rows are not dense.
template <class T>
int64_t tile_cycles(int64_t rows, const Matrix<T>& b, int64_t lanes) {
  const int64_t transposing = b.col_stride == 1 ? 0 : b.cols * tuning::factor_transpose_cycles / lanes;
  return b.rows * (rows * ceil_div(b.cols, lanes) / tuning::fmas_per_cycle + transposing);
}

template <class T>
[[gnu::always_inline]] inline Method choose_method(const Matrix<T>& c, const Matrix<T>& a,
                                                   const Matrix<T>& b) {
  const int64_t multiplications = c.rows * c.cols * a.cols;
  if (multiplications == 0) return Method::tiny;
  if (products_use_blas()) return Method::blas;

  const bool is_tiny = multiplications <= tuning::tiny_product;
  const bool is_thin =
      std::min(c.rows, c.cols) <= tuning::dots_most_width && a.cols >= tuning::dots_least_depth;
  const bool suits_dots = a.col_stride == 1 && b.row_stride == 1;
  if (is_thin && suits_dots) return Method::dots;
  if (is_tiny && b.has_dense_rows()) return Method::tiny;
  if (is_tiny && suits_dots) return Method::dots;

  // For a small batch, transposing the input and the output costs less than transposing the weight.
  const int64_t lanes = tile_size<T>().lanes;
  const int64_t transposed =
      tile_cycles(c.cols, a.t(), lanes) + c.rows * c.cols * tuning::result_transpose_cycles / lanes;
  return transposed < tile_cycles(c.rows, b, lanes) ? Method::transposed_tile : Method::tile;
}

// All that decides a product's rounding. It follows from the entire product, and is the same for each part.
struct Plan {
  Method method;
  PanelFormat format;
  // Every sum is taken in blocks of this many terms, and the blocks' sums are added in order. So it changes
  // no bit where the result is cut, or which thread has a block.
  int64_t block_depth;
};

template <class T>
Plan make_plan(Method method, const Matrix<T>& c, int64_t depth) {
  const bool is_tiled = method == Method::tile || method == Method::transposed_tile;
  const PanelFormat format = is_tiled ? panel_format<T>(depth, std::min(c.rows, c.cols)) : PanelFormat::plain;
  const int64_t most = is_tiled ? tuning::block_depth : tuning::long_block_depth;
  if (depth <= most) return {method, format, depth};
  const int64_t blocks = round_up(ceil_div(depth, most), 2);  // even counts share out best
  return {method, format, ceil_div(depth, blocks)};
}

// Either factor can be read where it lies. A copy pays if that is spread out in memory, and is read often.
template <class T>
bool repays_packing_left(const Matrix<T>& a, int64_t cols, int64_t panel_width) {
  const int64_t step = a.col_stride * int64_t{sizeof(T)};
  return a.cols > tuning::unpacked_left_depth && step > tuning::unpacked_left_step &&
         cols > panel_width * (step >= tuning::aliasing_stride ? 1 : tuning::unpacked_left_panels);
}

template <class T>
bool repays_packing_right(const Matrix<T>& b, int64_t rows, int64_t panel_width) {
  const bool aliases = b.row_stride * int64_t{sizeof(T)} >= tuning::aliasing_stride;
  return b.row_stride > 2 * panel_width &&
         rows >= (aliases ? tuning::rows_to_repay_packing_aliased : tuning::rows_to_repay_packing);
}

// BLIS's loops around the macro-kernel, for one block of the depth.
template <class T>
void pack_and_multiply(PanelFormat format, const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b,
                       const Epilogue<T>& epilogue) {
  const TileSize tile = tile_size<T>();
  const bool packs_left = format == PanelFormat::plain && repays_packing_left(a, c.cols, tile.cols);
  const bool packs_right = format != PanelFormat::plain || repays_packing_right(b, c.rows, tile.cols);
  if (!packs_left && !packs_right && tile.reads_in_place(b))
    return multiply_tiles(c, LeftFactor<T>::of(a), tile.in_place(b), epilogue);

  const int64_t depth = a.cols, left_stride = unaliased_stride<T>(depth);
  const int64_t height = ceil_div(c.rows, ceil_div(c.rows, tuning::block_rows));
  const int64_t width = std::min(tile.block_cols(packed_depth(depth, format)), c.cols);
  const pool::Scratch<T> left_space(packs_left ? height * left_stride : 0);
  const Panels<T> panels(depth, width, 1, format);
  for (int64_t row = 0; row < c.rows; row += height) {
    const Matrix<T> rows = a.row_range(row, std::min(height, c.rows - row));
    const Matrix<T> left = packs_left ? Matrix<T>{left_space.data(), rows.rows, depth, left_stride} : rows;
    if (packs_left) copy_matrix(left, rows);
    for (int64_t col = 0; col < c.cols; col += width) {
      const Matrix<T> right = b.col_range(col, std::min(width, c.cols - col));
      multiply_tiles(c.row_range(row, left.rows).col_range(col, right.cols), LeftFactor<T>::of(left),
                     packs_right ? panels.pack(right) : panels.view_or_pack(right), epilogue.from_col(col));
    }
  }
}

// A product, or a part of one, on the calling thread.
template <class T>
void multiply(const Plan& plan, const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b,
              const Epilogue<T>& epilogue) {
  const auto [method, format, block] = plan;
  if (method == Method::transposed_tile) {
    const int64_t lanes = tile_size<T>().lanes, stride = round_up(c.rows, lanes);
    const pool::Scratch<T> space(c.cols * stride);
    const Matrix<T> transposed{space.data(), c.cols, c.rows, stride};
    if (epilogue.accumulate) copy_matrix(transposed, c.t());
    multiply({Method::tile, format, block}, transposed, b.t(), a.t(), {.accumulate = epilogue.accumulate});
    for (int64_t row = 0; row < c.rows; row += lanes) {  // a band at a time, to finish it in cache
      const Matrix<T> band = c.row_range(row, std::min(lanes, c.rows - row));
      copy_matrix(band, transposed.t().row_range(row, band.rows));
      apply_epilogue(band, epilogue.bias, epilogue.activation);
    }
    return;
  }
  for (int64_t k = 0; k < a.cols; k += block) {
    const Matrix<T> left = a.col_range(k, std::min(block, a.cols - k)), right = b.row_range(k, left.cols);
    Epilogue<T> now = k + block >= a.cols ? epilogue : Epilogue<T>{};
    now.accumulate = epilogue.accumulate || k > 0;
    if (method == Method::tile) {
      pack_and_multiply(format, c, left, right, now);
    } else if (method == Method::dots) {
      multiply_by_dots(c, left, right, now);
    } else {
      blas_product(c, LeftFactor<T>::of(left), right, now);
    }
  }
}

// A product of some shape and layout, cut into parts that threads can take in any order.
template <class T>
class Parts {
 public:
  Parts(const Plan& plan, const Matrix<T>& c, const Matrix<T>& a, int64_t most_parts, bool may_cut_depth)
      : plan_(plan) {
    const int64_t lanes = tile_size<T>().lanes;
    int64_t row_unit = tuning::part_rows, col_unit = tuning::part_vectors * lanes;
    if (plan.method == Method::transposed_tile) std::swap(row_unit, col_unit);
    grid_ = partition(
        {{c.rows, row_unit}, {c.cols, col_unit}, {a.cols, may_cut_depth ? plan.block_depth : a.cols}},
        {.most_parts = most_parts, .lanes = lanes, .sums_over_batch = a.row_stride == 1});
  }

  [[nodiscard]] int64_t size() const { return grid_.size(); }
  /// How many matrices of sums there are, beside the result.
  [[nodiscard]] int64_t partial_results() const {
    return grid_.depth.parts > 1 ? grid_.depth.units() - 1 : 0;
  }

  /// With the depth cut, each block but the first leaves its sums in `partials`, and the epilogue waits.
  void run(int64_t part, const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b,
           const Epilogue<T>& epilogue, T* partials) const {
    const auto& [rows, cols, depth] = grid_;
    const int64_t i = part / cols.parts % rows.parts, j = part % cols.parts,
                  slice = part / cols.parts / rows.parts;
    const auto of_rows = [&](const Matrix<T>& m) {
      return m.row_range(grid_.rows.start(i), grid_.rows.length(i));
    };
    const auto of_cols = [&](const Matrix<T>& m) {
      return m.col_range(grid_.cols.start(j), grid_.cols.length(j));
    };
    if (depth.parts == 1)
      return multiply(plan_, of_rows(of_cols(c)), of_rows(a), of_cols(b), epilogue.from_col(cols.start(j)));
    for (int64_t k = depth.start(slice); k < depth.start(slice + 1); k += depth.unit) {
      const int64_t terms = std::min(depth.unit, a.cols - k);
      const Matrix<T> sums =
          k == 0 ? c : Matrix<T>{partials + (k / depth.unit - 1) * c.rows * c.cols, c.rows, c.cols};
      multiply(plan_, of_rows(of_cols(sums)), of_rows(a).col_range(k, terms), of_cols(b).row_range(k, terms),
               {.accumulate = k == 0 && epilogue.accumulate});
    }
  }

 private:
  Plan plan_;
  Partition grid_;
};

// A thin product takes as long as reading its larger factor, however little arithmetic it has.
int64_t work_with_reading(int64_t rows, int64_t cols, int64_t depth) {
  return product_work(std::max(rows, tuning::dots_most_width), std::max(cols, tuning::dots_most_width),
                      depth);
}

template <class T>
[[gnu::noinline]] void multiply_in_parts(Method method, const Matrix<T>& c, const Matrix<T>& a,
                                         const Matrix<T>& b, const Epilogue<T>& epilogue) {
  const int64_t work = work_with_reading(c.rows, c.cols, a.cols), most_parts = product_parts(work);
  const Plan plan = make_plan(method, c, a.cols);
  if (most_parts == 1) return multiply(plan, c, a, b, epilogue);
  const Parts<T> parts(plan, c, a, most_parts, true);
  const int64_t count = parts.partial_results(), size = c.rows * c.cols;
  const pool::Scratch<T> partials(count * size);
  parallel_for(parts.size(), work,
               [&](int64_t part) { parts.run(part, c, a, b, epilogue, partials.data()); });
  if (count == 0) return;
  parallel_ranges(c.rows, (count + 1) * c.cols, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      for (int64_t i = 0; i < count; ++i)
        std::transform(c.at(row), c.at(row) + c.cols, &partials[i * size + row * c.cols], c.at(row),
                       std::plus());
    }
    apply_epilogue(c.row_range(begin, end - begin), epilogue.bias, epilogue.activation);
  });
}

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

}  // namespace

int64_t product_parts(int64_t work) {
  if (!products_use_blas()) return threads_for(work);
  return std::bit_floor<std::uint64_t>(
      std::clamp<int64_t>(work / tuning::blas_part_work, 1, tuning::blas_most_parts));
}

template <class T>
void product(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b, const Epilogue<T>& epilogue) {
  const Method method = choose_method(c, a, b);
  method == Method::tiny ? multiply_tiny(c, a, b, epilogue) : multiply_in_parts(method, c, a, b, epilogue);
}

template decltype(product<float>) product;
template decltype(product<double>) product;

void batched_product(const Array& c, const Array& a, const Array& b) {
  if (c.numel() == 0) return;
  const int64_t rows = c.shape()[c.rank() - 2], cols = c.shape().back(), count = c.numel() / (rows * cols);
  const int64_t work = work_with_reading(rows, cols, a.shape().back()) + tuning::product_call_work;
  with_type(c.dtype(), [&]<class T>(T) {
    const auto of = [](const Array& array, int64_t i) { return matrix<T>(array, batch_offset(array, i)); };
    if constexpr (std::floating_point<T>) {
      if (count == 1) return product(of(c, 0), of(a, 0), of(b, 0));
      // Too few matrices to share out evenly are each cut up, so that all the parts are a multiple of the
      // threads.
      const int64_t wanted = product_parts(count * work);
      const Method method = choose_method(of(c, 0), of(a, 0), of(b, 0));
      if (count < tuning::matrices_to_balance * wanted && work >= parallel_work && method != Method::tiny) {
        const Parts<T> parts(make_plan(method, of(c, 0), a.shape().back()), of(c, 0), of(a, 0),
                             wanted / std::gcd(count, wanted), false);
        return parallel_for(count * parts.size(), count * work, [&](int64_t piece) {
          const int64_t i = piece / parts.size();
          parts.run(piece % parts.size(), of(c, i), of(a, i), of(b, i), {}, nullptr);
        });
      }
    }
    parallel_ranges(count, work, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        if constexpr (std::floating_point<T>) {
          product(of(c, i), of(a, i), of(b, i));
        } else {
          multiply_integers(of(c, i), of(a, i), of(b, i));
        }
      }
    });
  });
}

}  // namespace gradus::kernel
