#include <gradus/lib/kernels/matmul/tile.hpp>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/lib/kernels/matmul/tile.cpp>
#include <hwy/foreach_target.h>

#include <gradus/lib/kernels/simd/math.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

// Six rows of four vectors fill 32 registers, with room for one row of b; AVX2 has only 16.
constexpr int tile_rows = 6;
constexpr int tile_vectors = (HWY_TARGET & (HWY_AVX3 | HWY_BASELINE_NEON)) != 0 ? 4 : 2;

template <class T>
void finish(const Matrix<T>& c, const T* bias, Activation activation) {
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

namespace {

template <class T>
struct Strip {
  std::array<const T*, tile_rows> a;
  std::array<T*, tile_rows> c;
};

// Rows by Vectors running sums stay in registers for the whole depth. `col` is the tile's first column and
// `last` says how much of its last vector is inside c.
template <class T, int Rows, int Vectors>
HWY_NOINLINE void tile(const Strip<T>& strip, const LeftFactor<T>& a, const T* b, int64_t b_stride,
                       int64_t col, int64_t last, const Epilogue<T>& epilogue) {
  hn::Vec<Tag<T>> sums[Rows * Vectors];  // an array of Vec would be cleared in memory, not in registers
#pragma GCC unroll 24
  for (int i = 0; i < Rows * Vectors; ++i) sums[i] = Vec<T>().raw;
  const Strip<T> rows = strip;
  const int64_t depth = a.depth, step = a.step;
#pragma GCC unroll 24
  for (int i = 0; i < Rows * Vectors; ++i) {  // c has the whole depth's time to arrive
    __builtin_prefetch(rows.c[i / Vectors] + col + i % Vectors * lanes<T>, 1);
  }
  const int64_t *segment = a.segments.data(), *segments_end = segment + a.segments.size();
  do {
    int64_t at = *segment, left_in_segment = depth;
    do {
      Vec<T> right[Vectors];
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) right[v] = load(b + v * lanes<T>);
#pragma GCC unroll 24
      for (int i = 0; i < Rows * Vectors; ++i) {
        sums[i] = fma(rows.a[i / Vectors][at], right[i % Vectors], sums[i]).raw;
      }
      at += step;
      b += b_stride;
    } while (--left_in_segment > 0);
  } while (++segment != segments_end);

  const Epilogue<T> e = epilogue;
  const Partial<T> end{col + (Vectors - 1) * lanes<T>, last};
  const auto each = [&](auto f) __attribute__((always_inline)) {
#pragma GCC unroll 24
    for (int i = 0; i < Rows * Vectors; ++i) {
      T* row = rows.c[i / Vectors];
      const bool whole = i % Vectors < Vectors - 1 || (HWY_MEM_OPS_MIGHT_FAULT && last == lanes<T>);
      sums[i] = (whole ? f(Full<T>{col + i % Vectors * lanes<T>}, row, sums[i]) : f(end, row, sums[i])).raw;
    }
  };
  if (e.bias != nullptr) each([&](auto at, T*, Vec<T> x) { return x + at.load(e.bias); });
  if (e.accumulate) each([](auto at, T* row, Vec<T> x) { return x + at.load(row); });
  if (e.activation == Activation::relu) each([](auto, T*, Vec<T> x) { return at_least(x, 0); });
  each([](auto at, T* row, Vec<T> x) { return at.store(row, x), x; });
}

template <class T, int Rows, int Vectors = tile_vectors>
HWY_INLINE void tile_of_width(int64_t cols, const Strip<T>& strip, const LeftFactor<T>& a, const T* b,
                              int64_t b_stride, int64_t col, const Epilogue<T>& epilogue) {
  const int64_t last = cols - (Vectors - 1) * lanes<T>;
  if constexpr (Vectors > 1) {
    if (last <= 0) return tile_of_width<T, Rows, Vectors - 1>(cols, strip, a, b, b_stride, col, epilogue);
  }
  tile<T, Rows, Vectors>(strip, a, b, b_stride, col, last, epilogue);
}

// Computes Rows whole rows of c, from `row` on.
template <class T, int Rows>
HWY_INLINE int64_t tile_strip(int64_t row, const Matrix<T>& c, const LeftFactor<T>& a,
                              const RightFactor<T>& b, const Epilogue<T>& epilogue, const int64_t* c_rows) {
  Strip<T> strip{};
  for (int r = 0; r < Rows; ++r) {
    strip.a[r] = a.data + (a.row_offsets != nullptr ? a.row_offsets[row + r] : (row + r) * a.row_stride);
    strip.c[r] = c.data + (c_rows != nullptr ? c_rows[row + r] : (row + r) * c.row_stride);
  }
  constexpr int64_t width = tile_vectors * lanes<T>;
  const T* panel = b.data;
  for (int64_t col = 0; col < c.cols; col += width, panel += b.panel_stride) {
    tile_of_width<T, Rows>(std::min(width, c.cols - col), strip, a, panel, b.row_stride, col, epilogue);
  }
  if (epilogue.activation == Activation::tanh) {  // too many registers to apply it in the tile
    for (int r = 0; r < Rows; ++r) {
      for_lanes<T>(c.cols, [y = strip.c[r]](auto at) { at.store(y, tanh(at.load(y))); });
    }
  }
  return Rows;
}

template <class T, int Rows>
HWY_INLINE int64_t dot_rows(int64_t row, const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b,
                            bool accumulate) {
  for (int64_t col = 0; col < c.cols; ++col) {
    Vec<T> sums[Rows];
    for_lanes<T>(a.cols, [&](auto at) __attribute__((always_inline)) {
      const Vec<T> right = at.load(b.at(0, col));
#pragma GCC unroll 8
      for (int r = 0; r < Rows; ++r) sums[r] = fma(at.load(a.at(row + r)), right, sums[r]);
    });
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
      T& result = *c.at(row + r, col);
      result = accumulate ? result + sum_of_lanes(sums[r]) : sum_of_lanes(sums[r]);
    }
  }
  return Rows;
}

}  // namespace

template <class T>
void multiply_rows(const Matrix<T>& c, const LeftFactor<T>& a, const RightFactor<T>& b,
                   const Epilogue<T>& epilogue, const int64_t* c_rows) {
  for (int64_t row = 0; row < c.rows;) {
    const int64_t left = c.rows - row;
    row += left >= 6 && left != 8 ? tile_strip<T, 6>(row, c, a, b, epilogue, c_rows)
           : left >= 4            ? tile_strip<T, 4>(row, c, a, b, epilogue, c_rows)
           : left >= 2            ? tile_strip<T, 2>(row, c, a, b, epilogue, c_rows)
                                  : tile_strip<T, 1>(row, c, a, b, epilogue, c_rows);
  }
}

template <class T>
void multiply_by_dots(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b, bool accumulate) {
  for (int64_t row = 0; row < c.rows;) {
    const int64_t left = c.rows - row;
    row += left >= 8   ? dot_rows<T, 8>(row, c, a, b, accumulate)
           : left >= 2 ? dot_rows<T, 2>(row, c, a, b, accumulate)
                       : dot_rows<T, 1>(row, c, a, b, accumulate);
  }
}

// The matrices come by value, so that no store makes the loop read their fields again.
template <class T>
HWY_INLINE void add_up_rows(const Matrix<T> c, const Matrix<T> a, const Matrix<T> b, const Epilogue<T> e) {
  for_lanes<T>(c.cols, [&](auto at) __attribute__((always_inline)) {
    for (int64_t row = 0; row < c.rows; ++row) {
      Vec<T> sum = e.bias != nullptr ? at.load(e.bias) : Vec<T>();
      for (int64_t k = 0; k < a.cols; ++k) sum = fma(*a.at(row, k), at.load(b.at(k)), sum);
      at.store(c.at(row), e.accumulate ? sum + at.load(c.at(row)) : sum);
    }
  });
}

// Each case is a function of its own, so that a call sets up only one.
template <class T>
HWY_NOINLINE void tiny_by_rows(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b,
                               const Epilogue<T>& e) {
  add_up_rows(c, a, b, e);
}

// A vector whose lane i is the sum of the lanes of term(i), for i below `count`.
template <class T, int64_t First = 0, int64_t Terms = lanes<T>, class Term>
HWY_INLINE Vec<T> sums_of_lanes(int64_t count, const Term& term) {
  if (First >= count) return {};
  if constexpr (Terms == 1) {
    return term(First);
  } else {
    const Vec<T> low = sums_of_lanes<T, First, Terms / 2>(count, term);
    const Vec<T> high = sums_of_lanes<T, First + Terms / 2, Terms / 2>(count, term);
    return even_lanes(low, high) + odd_lanes(low, high);
  }
}

// For a dense column `c`, and rows of `a` that fit in a vector.
template <class T>
HWY_NOINLINE void tiny_column(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b,
                              const Epilogue<T>& e) {
  const Partial<T> all{0, a.cols};
  const Vec<T> right = all.load(b.data), bias = e.bias != nullptr ? *e.bias : 0;
  for (int64_t row = 0; row < c.rows; row += lanes<T>) {
    const Partial<T> at{row, std::min(lanes<T>, c.rows - row)};
    const auto products = [&](int64_t i)
                              __attribute__((always_inline)) { return all.load(a.at(row + i)) * right; };
    const Vec<T> sums = sums_of_lanes<T>(at.count, products) + bias;
    at.store(c.data, e.accumulate ? sums + at.load(c.data) : sums);
  }
}

template <class T>
HWY_NOINLINE void tiny_by_dots(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b,
                               const Epilogue<T>& e) {
  const bool fits_vector = a.col_stride == 1 && b.row_stride == 1 && a.cols <= lanes<T>;
  const Partial<T> all{0, a.cols};
  for (int64_t row = 0; row < c.rows; ++row) {
    for (int64_t col = 0; col < c.cols; ++col) {
      T sum = fits_vector ? sum_of_lanes(all.load(a.at(row)) * all.load(b.at(0, col))) : 0;
      for (int64_t k = 0; !fits_vector && k < a.cols; ++k) sum += *a.at(row, k) * *b.at(k, col);
      if (e.bias != nullptr) sum += e.bias[col];
      *c.at(row, col) = e.accumulate ? sum + *c.at(row, col) : sum;
    }
  }
}

template <class T>
void multiply_tiny(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b, const Epilogue<T>& epilogue) {
  if (b.col_stride == 1 && c.cols > 1) return tiny_by_rows(c, a, b, epilogue);
  if (c.cols == 1 && c.row_stride == 1 && a.col_stride == 1 && b.row_stride == 1 && a.cols <= lanes<T>)
    return tiny_column(c, a, b, epilogue);
  tiny_by_dots(c, a, b, epilogue);
}

template <class T>
TileKernels<T> kernels() {
  return {{lanes<T>, tile_rows, tile_vectors * lanes<T>},
          multiply_rows<T>,
          multiply_by_dots<T>,
          multiply_tiny<T>,
          finish<T>};
}

GRADUS_EXPORT_REAL(kernels)

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::kernel {

HWY_EXPORT(kernels_versions);

template <class T>
TileKernels<T> choose_tile_kernels() {
  return GRADUS_DISPATCH_REAL(kernels, T)();
}

template TileKernels<float> choose_tile_kernels();
template TileKernels<double> choose_tile_kernels();

}  // namespace gradus::kernel
#endif
