// Winograd's transforms, as the evaluation and interpolation of polynomials (Toom-Cook).
#include <gradus/lib/kernels/conv/winograd_transforms.hpp>

#include <numbers>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/lib/kernels/conv/winograd_transforms.cpp>
#include <hwy/foreach_target.h>

#include <gradus/lib/kernels/simd/kernel.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {
namespace {

using winograd::BlockPixels;
using winograd::Planes;

// A row or a column of a square. Clang would compile std::array's constructor for the wrong target.
template <std::size_t N>
struct Line {
  template <class... Vectors>
  HWY_INLINE Line(Vectors... values) : vectors{values...} {}
  HWY_INLINE Vec<float>& operator[](std::size_t i) { return vectors[i]; }
  HWY_INLINE const Vec<float>& operator[](std::size_t i) const { return vectors[i]; }

  Vec<float> vectors[N];
};

// The transforms along one axis, for blocks of side M. The points are 0, pairs p and -p, and infinity.
template <int M>
struct ToomCook {
  static constexpr int points = M + 2, pairs = M / 2;

  // Points on either side of 1 and near it give half the rounding error of the usual 1 and 2.
  static constexpr double power(int pair, int exponent) {
    const double point = M == 2 ? 1 : pair == 0 ? std::numbers::sqrt2 / 2 : std::numbers::sqrt2;
    return exponent == 0 ? 1 : point * power(pair, exponent - 1);
  }

  // The values of the polynomial with coefficients x. It is the paper's G for a filter, and A for a block.
  template <std::size_t N>
  static HWY_INLINE Line<points> evaluate(const Line<N>& x) {
    Line<points> y;
    y[0] = x[0];
    y[points - 1] = x[N - 1];
#pragma GCC unroll 2
    for (int pair = 0; pair < pairs; ++pair) {
      Vec<float> even = x[0], odd_over_point = x[1];
      if constexpr (N > 2) even = fma(power(pair, 2), x[2], even);
      if constexpr (N > 3) odd_over_point = fma(power(pair, 2), x[3], odd_over_point);
      y[2 * pair + 1] = fma(power(pair, 1), odd_over_point, even);
      y[2 * pair + 2] = fma(-power(pair, 1), odd_over_point, even);
    }
    return y;
  }

  template <std::size_t N>
  static HWY_INLINE Line<N> evaluate_transposed(const Line<points>& y) {
    Line<N> x;
    x[0] = y[0];
    x[N - 1] = y[points - 1];
#pragma GCC unroll 2
    for (int pair = 0; pair < pairs; ++pair) {
      const Line<2> by_parity{y[2 * pair + 1] + y[2 * pair + 2], y[2 * pair + 1] - y[2 * pair + 2]};
#pragma GCC unroll 4
      for (std::size_t i = 0; i < N; ++i) x[i] = fma(power(pair, i), by_parity[i % 2], x[i]);
    }
    return x;
  }

  // The paper's B^T, whose rows are the coefficients of the points' Lagrange polynomials.
  static HWY_INLINE Line<points> interpolate_transposed(const Line<points>& d) {
    if constexpr (M == 2) {
      return {d[0] - d[2], (d[2] + d[1]) * 0.5, (d[2] - d[1]) * 0.5, d[3] - d[1]};
    } else {
      Line<points> y;
      constexpr double sum_of_squares = power(0, 2) + power(1, 2);  // and their product is 1
      y[0] = fma(-sum_of_squares, d[2], d[0] + d[4]);
      y[points - 1] = fma(-sum_of_squares, d[3], d[1] + d[5]);
#pragma GCC unroll 2
      for (int pair = 0; pair < pairs; ++pair) {
        const double square = power(pair, 2), other = power(1 - pair, 2);
        const double scale = 1 / (2 * square * (square - other));
        const Vec<float> even = fma(-other, d[2], d[4]) * scale, odd = fma(-other, d[1], d[3]);
        y[2 * pair + 1] = fma(power(pair, 1) * scale, odd, even);
        y[2 * pair + 2] = fma(-power(pair, 1) * scale, odd, even);
      }
      return y;
    }
  }
};

// Applies `along` to the columns and then to the rows of a square, whose elements are numbered by rows.
template <int In, int Out, auto along, class Read, class Write>
HWY_INLINE void transform_square(const Read& read, const Write& write) {
  hn::Vec<Tag<float>> half[Out][In];
#pragma GCC unroll 6
  for (int col = 0; col < In; ++col) {
    Line<In> line;
#pragma GCC unroll 6
    for (int row = 0; row < In; ++row) line[row] = read(row * In + col);
    const Line<Out> result = along(line);
#pragma GCC unroll 6
    for (int row = 0; row < Out; ++row) half[row][col] = result[row].raw;
  }
#pragma GCC unroll 6
  for (int row = 0; row < Out; ++row) {
    Line<In> line;
#pragma GCC unroll 6
    for (int col = 0; col < In; ++col) line[col] = half[row][col];
    const Line<Out> result = along(line);
#pragma GCC unroll 6
    for (int col = 0; col < Out; ++col) write(row * Out + col, result[col]);
  }
}

// Calls body(at, a block's Side x Side pixels, its row in the first plane). The pixels outside the image
// share one that starts as zeros.
template <int Side, class Body>
HWY_INLINE void for_blocks(const BlockPixels& b, const Planes& planes, const Body& body) {
  const int64_t height = b.images.shape()[1], width = b.images.shape()[2], channels = b.images.shape()[3];
  const pool::Vector<float> outside(planes.cols);
  for (int64_t i = 0; i < planes.rows; ++i) {
    const int64_t block = b.first_block + i, block_row = block / b.blocks.across;
    const int64_t top = block_row % b.blocks.down * b.blocks.side - b.padding.h;
    const int64_t left = block % b.blocks.across * b.blocks.side - b.padding.w;
    float* image = b.images.data<float>() + block_row / b.blocks.down * height * width * channels + b.channel;
    std::array<float*, std::size_t{Side} * Side> pixels;
    for (int64_t row = top, p = 0; row < top + Side; ++row) {
      for (int64_t col = left; col < left + Side; ++col) {
        const bool is_inside = row >= 0 && row < height && col >= 0 && col < width;
        pixels[p++] = is_inside ? image + (row * width + col) * channels : const_cast<float*>(outside.data());
      }
    }
    for_lanes<float>(planes.cols, [&](auto at) { body(at, pixels, planes.data + i * planes.row_stride); });
  }
}

template <int M, int Side, auto along>
HWY_FLATTEN void pixels_to_planes(const Planes& to, const BlockPixels& from) {
  const int64_t plane_stride = to.plane_stride;
  for_blocks<Side>(from, to, [=](auto at, const auto& pixels, float* row) {
    transform_square<Side, M + 2, along>(
        [&](int i) { return at.load(pixels[i]); },
        [&](int i, Vec<float> x) { store(row + i * plane_stride + at.offset, x); });
  });
}

template <int M>
HWY_FLATTEN void planes_to_pixels(const BlockPixels& to, const Planes& from, const float* bias, bool relu) {
  const int64_t plane_stride = from.plane_stride;
  const float least = relu ? 0 : -infinity<float>;
  for_blocks<M>(to, from, [=](auto at, const auto& pixels, const float* row) {
    const Vec<float> shift = bias != nullptr ? at.load(bias) : Vec<float>();
    transform_square<M + 2, M, ToomCook<M>::template evaluate_transposed<M>>(
        [&](int i) { return at.load(row + i * plane_stride); },
        [&](int i, Vec<float> x) { at.store(pixels[i], at_least(x + shift, least)); });
  });
}

constexpr int filter_taps = 9;

template <int M>
HWY_FLATTEN void filters_to_planes(const Planes& planes, const Matrix<float>& from, bool flip) {
  const Planes to = planes;
  const int64_t step = flip ? -from.row_stride : from.row_stride;
  for (int64_t in = 0; in < to.rows; ++in) {
    const float* taps = from.at(in * filter_taps + (flip ? filter_taps - 1 : 0));
    for_lanes<float>(to.cols, [&, row = to.data + in * to.row_stride](auto at) {
      transform_square<3, M + 2, ToomCook<M>::template evaluate<3>>(
          [&](int i) { return at.load(taps + i * step); },
          [&](int i, Vec<float> x) { store(row + i * to.plane_stride + at.offset, x); });
    });
  }
}

template <int M>
HWY_FLATTEN void planes_to_filters(const Matrix<float>& to, const Planes& planes, bool accumulate) {
  const Planes from = planes;
  const int64_t step = to.row_stride;
  for (int64_t in = 0; in < from.rows; ++in) {
    for_lanes<float>(from.cols,
                     [&, taps = to.at(in * filter_taps), row = from.data + in * from.row_stride](auto at) {
                       transform_square<M + 2, 3, ToomCook<M>::template evaluate_transposed<3>>(
                           [&](int i) { return at.load(row + i * from.plane_stride); },
                           [&](int i, Vec<float> x) {
                             at.store(taps + i * step, accumulate ? x + at.load(taps + i * step) : x);
                           });
                     });
  }
}

template <int M>
constexpr winograd::Transforms transforms_of_side{
    pixels_to_planes<M, M + 2, ToomCook<M>::interpolate_transposed>, planes_to_pixels<M>,
    pixels_to_planes<M, M, ToomCook<M>::template evaluate<M>>, filters_to_planes<M>, planes_to_filters<M>};

}  // namespace

winograd::Transforms winograd_transforms(int64_t side) {
  return side == 2 ? transforms_of_side<2> : transforms_of_side<4>;
}

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::kernel {

HWY_EXPORT(winograd_transforms);

winograd::Transforms winograd::transforms_for(int64_t side) {
  return GRADUS_DISPATCH(winograd_transforms)(side);
}

}  // namespace gradus::kernel
#endif
