// The micro-kernel, and the loops that move it over a result.
#include <gradus/lib/kernels/matmul/tile.hpp>

#include <gradus/lib/kernels/matmul/bfloat16.hpp>
#include <gradus/lib/kernels/matmul/blas.hpp>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/lib/kernels/matmul/tile.cpp>
#include <hwy/foreach_target.h>

#include <gradus/lib/kernels/matmul/bfloat16_dot.hpp>
#include <gradus/lib/kernels/simd/math.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {
namespace {

// The tile's width (BLIS's NR) in vectors: four where there are 32 registers.
constexpr int tile_vectors = (HWY_TARGET & (HWY_AVX3 | HWY_BASELINE_NEON)) != 0 ? 4 : 2;

template <class T>
TileSize target_tile_size() {
  return {lanes<T>, tuning::tile_rows, tile_vectors * lanes<T>};
}

// The micro-kernel's Arithmetic on plain numbers. bfloat16_dot.hpp has the other.
struct Plain {
  template <class T>
  static HWY_INLINE Vec<T> multiply_add(AsVec<T> a, Vec<T> b, AsVec<T> sum) {
    return fma(a, b, sum);
  }
};

// Where one tile's height of rows starts, in the left factor and in the result.
template <class T>
struct Strip {
  std::array<const T*, tuning::tile_rows> a;
  std::array<T*, tuning::tile_rows> c;
};

// One tile of the result, from column `col` on, whose sums stay in registers for the entire depth. Each step
// broadcasts a number from each row of `a` against one row of the panel `b`. Only `last_lanes` of the last
// vector are inside the result.
template <class T, class Arithmetic, int Rows, int Vectors>
HWY_NOINLINE void micro_kernel(const Strip<T>& strip, const LeftFactor<T>& a, const T* b, int64_t b_stride,
                               int64_t col, int64_t last_lanes, const Epilogue<T>& epilogue) {
  hn::Vec<Tag<T>> sums[Rows * Vectors];  // an array of Vec would be cleared in memory, not in registers
  const Strip<T> rows = strip;
#pragma GCC unroll 24
  for (int i = 0; i < Rows * Vectors; ++i) {
    sums[i] = Vec<T>().raw;
    __builtin_prefetch(rows.c[i / Vectors] + col + i % Vectors * lanes<T>, 1);
  }
  const int64_t depth = a.depth, step = a.step;
  const int64_t *segment = a.segments.data(), *segments_end = segment + a.segments.size();
  do {
    int64_t at = *segment, left_in_segment = depth;
    do {
      Vec<T> right[Vectors];
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) right[v] = load(b + v * lanes<T>);
#pragma GCC unroll 24
      for (int i = 0; i < Rows * Vectors; ++i) {
        sums[i] = Arithmetic::multiply_add(rows.a[i / Vectors][at], right[i % Vectors], sums[i]).raw;
      }
      at += step;
      b += b_stride;
    } while (--left_in_segment > 0);
  } while (++segment != segments_end);

  const Epilogue<T> e = epilogue;
  const Partial<T> end{col + (Vectors - 1) * lanes<T>, last_lanes};
  const auto update_sums = [&](auto f) __attribute__((always_inline)) {
#pragma GCC unroll 24
    for (int i = 0; i < Rows * Vectors; ++i) {
      T* row = rows.c[i / Vectors];
      const bool full = i % Vectors < Vectors - 1 || (HWY_MEM_OPS_MIGHT_FAULT && last_lanes == lanes<T>);
      sums[i] = (full ? f(Full<T>{col + i % Vectors * lanes<T>}, row, sums[i]) : f(end, row, sums[i])).raw;
    }
  };
  if (e.accumulate) update_sums([](auto at, T* row, Vec<T> x) { return x + at.load(row); });
  if (e.bias != nullptr) update_sums([&](auto at, T*, Vec<T> x) { return x + at.load(e.bias); });
  if (e.activation == Activation::relu) update_sums([](auto, T*, Vec<T> x) { return at_least(x, 0); });
  update_sums([](auto at, T* row, Vec<T> x) {
    at.store(row, x);
    return x;
  });
}

// The narrowest micro-kernel that covers `cols` columns.
template <class T, class Arithmetic, int Rows, int Vectors = tile_vectors>
HWY_INLINE void multiply_tile(int64_t cols, const Strip<T>& strip, const LeftFactor<T>& a, const T* b,
                              int64_t b_stride, int64_t col, const Epilogue<T>& epilogue) {
  const int64_t last_lanes = cols - (Vectors - 1) * lanes<T>;
  if constexpr (Vectors > 1) {
    if (last_lanes <= 0)
      return multiply_tile<T, Arithmetic, Rows, Vectors - 1>(cols, strip, a, b, b_stride, col, epilogue);
  }
  micro_kernel<T, Arithmetic, Rows, Vectors>(strip, a, b, b_stride, col, last_lanes, epilogue);
}

// Rows rows of `c`, from `row` on, against each panel. Returns Rows.
template <class T, class Arithmetic, int Rows>
HWY_INLINE int64_t multiply_strip(int64_t row, const Matrix<T>& c, const LeftFactor<T>& a,
                                  const RightFactor<T>& b, const Epilogue<T>& epilogue,
                                  const int64_t* c_rows) {
  Strip<T> strip{};
  for (int r = 0; r < Rows; ++r) {
    strip.a[r] = a.row(row + r);
    strip.c[r] = c.data + (c_rows != nullptr ? c_rows[row + r] : (row + r) * c.row_stride);
  }
  constexpr int64_t width = tile_vectors * lanes<T>;
  const T* panel = b.data;
  for (int64_t col = 0; col < c.cols; col += width, panel += b.panel_stride) {
    multiply_tile<T, Arithmetic, Rows>(std::min(width, c.cols - col), strip, a, panel, b.row_stride, col,
                                       epilogue);
  }
  if (epilogue.activation == Activation::tanh) {  // it needs more registers than the micro-kernel can spare
    for (int r = 0; r < Rows; ++r) {
      for_lanes<T>(c.cols, [y = strip.c[r]](auto at) { at.store(y, tanh(at.load(y))); });
    }
  }
  return Rows;
}

// All rows against one block of the right factor. Eight rows go as 4 + 4, since two can't hide the latency.
template <class T, class Arithmetic = Plain>
void macro_kernel(const Matrix<T>& c, const LeftFactor<T>& a, const RightFactor<T>& b,
                  const Epilogue<T>& epilogue, const int64_t* c_rows) {
  for (int64_t row = 0; row < c.rows;) {
    const int64_t left = c.rows - row;
    row += left >= 6 && left != 8 ? multiply_strip<T, Arithmetic, 6>(row, c, a, b, epilogue, c_rows)
           : left >= 4            ? multiply_strip<T, Arithmetic, 4>(row, c, a, b, epilogue, c_rows)
           : left >= 2            ? multiply_strip<T, Arithmetic, 2>(row, c, a, b, epilogue, c_rows)
                                  : multiply_strip<T, Arithmetic, 1>(row, c, a, b, epilogue, c_rows);
  }
}

template <class T>
void epilogue_pass(const Matrix<T>& c, const T* bias, Activation activation) {
  const auto each = [&](auto f) {
    for (int64_t row = 0; row < c.rows; ++row) {
      for_lanes<T>(c.cols, [&, y = c.at(row)](auto at) {
        at.store(y, f(bias != nullptr ? at.load(y) + at.load(bias) : at.load(y)));
      });
    }
  };
  switch (activation) {
    case Activation::none: return each([](Vec<T> x) { return x; });
    case Activation::relu: return each([](Vec<T> x) { return at_least(x, 0); });
    case Activation::tanh: return each([](Vec<T> x) { return tanh(x); });
  }
}

}  // namespace

auto macro_kernel_for_pairs() {
  const bool is_native = bfloat16_support() == Bfloat16Support::native;
  // NOLINTNEXTLINE(misc-redundant-expression): the two differ on the target that has the instruction
  return is_native ? &macro_kernel<float, NativePairs> : &macro_kernel<float, EmulatedPairs>;
}

GRADUS_EXPORT_REAL(target_tile_size)
GRADUS_EXPORT_REAL(macro_kernel)
GRADUS_EXPORT_REAL(epilogue_pass)

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::kernel {

HWY_EXPORT(target_tile_size_versions);
HWY_EXPORT(macro_kernel_versions);
HWY_EXPORT(macro_kernel_for_pairs);
HWY_EXPORT(epilogue_pass_versions);

namespace {

template <class T, class MacroKernel>
void multiply_blocks(MacroKernel macro_kernel, const Matrix<T>& c, const LeftFactor<T>& a,
                     const RightFactor<T>& b, const Epilogue<T>& epilogue, const int64_t* c_rows) {
  const TileSize tile = tile_size<T>();
  const bool is_one_block = c.cols * a.total_depth() <= tile.cols * tuning::block_panel_rows;
  if (is_one_block) return macro_kernel(c, a, b, epilogue, c_rows);
  const int64_t width = tile.block_cols(a.total_depth());
  for (int64_t col = 0; col < c.cols; col += width) {
    const RightFactor<T> block{b.data + col / tile.cols * b.panel_stride, b.row_stride, b.panel_stride};
    macro_kernel(c.col_range(col, std::min(width, c.cols - col)), a, block, epilogue.from_col(col), c_rows);
  }
}

// The left factor is rounded a band of rows at a time, which then meets all of the right one.
void multiply_pairs(const Matrix<float>& c, const LeftFactor<float>& a, const RightFactor<float>& b,
                    const Epilogue<float>& epilogue, const int64_t* c_rows) {
  const int64_t depth = packed_depth(a.total_depth(), b.format), stride = unaliased_stride<float>(depth);
  const pool::Scratch<float> space(std::min(c.rows, tuning::bfloat16_band_rows) * stride);
  for (int64_t row = 0; row < c.rows; row += tuning::bfloat16_band_rows) {
    const Matrix<float> pairs{space.data(), std::min(tuning::bfloat16_band_rows, c.rows - row), depth,
                              stride};
    pack_left_pairs(pairs, a.from_row(row));
    multiply_blocks(GRADUS_DISPATCH(macro_kernel_for_pairs)(),
                    c.row_range(c_rows != nullptr ? 0 : row, pairs.rows), LeftFactor<float>::of(pairs), b,
                    epilogue, c_rows != nullptr ? c_rows + row : nullptr);
  }
}

}  // namespace

template <class T>
TileSize tile_size() {
  return GRADUS_DISPATCH_REAL(target_tile_size, T)();
}

template <class T>
void multiply_tiles(const Matrix<T>& c, const LeftFactor<T>& a, const RightFactor<T>& b,
                    const Epilogue<T>& epilogue, const int64_t* c_rows) {
  if (products_use_blas())
    return blas_product(c, a, {b.data, a.total_depth(), c.cols, b.row_stride}, epilogue, c_rows);
  if constexpr (std::same_as<T, float>) {
    if (b.format == PanelFormat::bfloat16_pairs) return multiply_pairs(c, a, b, epilogue, c_rows);
  }
  multiply_blocks(GRADUS_DISPATCH_REAL(macro_kernel, T), c, a, b, epilogue, c_rows);
}

template <class T>
void apply_epilogue(const Matrix<T>& c, const T* bias, Activation activation) {
  if (activation == Activation::none && bias == nullptr) return;
  if (activation == Activation::none && c.cols == 1) {  // a single column has no vectors along its rows
    for (int64_t row = 0; row < c.rows; ++row) *c.at(row) += *bias;
    return;
  }
  GRADUS_DISPATCH_REAL(epilogue_pass, T)(c, bias, activation);
}

template TileSize tile_size<float>();
template TileSize tile_size<double>();
template decltype(multiply_tiles<float>) multiply_tiles;
template decltype(multiply_tiles<double>) multiply_tiles;
template decltype(apply_epilogue<float>) apply_epilogue;
template decltype(apply_epilogue<double>) apply_epilogue;

}  // namespace gradus::kernel
#endif
