// Softmax along rows or down columns, forward and backward.
#include <gradus/lib/kernels/nn/softmax.hpp>

#include <gradus/lib/kernels/conditioning.hpp>
#include <gradus/lib/kernels/tuning.hpp>
#include <gradus/lib/runtime/parallel.hpp>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/lib/kernels/nn/softmax.cpp>
#include <hwy/foreach_target.h>

#include <gradus/lib/kernels/simd/rows.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

// The logarithm of the sum of exp(x - top), where `top` is the row's maximum.
template <class T>
HWY_INLINE T log_sum_exp(const T* x, int64_t count, T top) {
  // The largest terms are exactly 1. Kept apart, they don't round away the small ones of a confident row.
  Vec<T> ones;
  const T small = row_sum<T>(count, [=, &ones](auto at) {
    __builtin_prefetch(x + count + at.offset);  // the next row arrives behind the arithmetic
    const Vec<T> shifted = at.load(x) - top;
    const Mask<T> is_top = shifted >= 0;
    ones += at.masked(select(is_top, 1, 0), 0);
    return select(is_top, 0, exp_of_negative(shifted));
  });
  const T excess = small + (sum_of_lanes(ones) - 1);
  return excess < saturation ? std::log1p(excess) : std::log(1 + excess);
}

template <class T>
void softmax_rows(Softmax kind, T* y, const T* x, int64_t rows, int64_t count) {
  for (int64_t row = 0; row < rows; ++row, x += count, y += count) {
    const T top = row_max(x, count);
    if (kind == Softmax::plain) {
      const T total = row_sum<T>(count, [=](auto at) {
        const Vec<T> e = exp_of_negative(at.load(x) - top);
        at.store(y, e);
        return e;
      });
      for_lanes<T>(count, [=, scale = 1 / total](auto at) { at.store(y, at.load(y) * scale); });
    } else {
      const T shift = log_sum_exp(x, count, top);
      // Subtracting in two steps keeps the logarithm's digits beside a huge logit.
      for_lanes<T>(count, [=](auto at) { at.store(y, at.load(x) - top - shift); });
    }
  }
}

// dy - total exp(y). With exp(y) as 2^n (1 + fraction), a probability near 1 cancels exactly. A line that the
// loss ignores has a total of 0, and gets 0 even where y is NaN.
template <class T>
HWY_INLINE Vec<T> log_softmax_gradient(Vec<T> dy, Vec<T> y, Vec<T> total) {
  const Vec<T> bounded = at_least(y, exp_underflow<T>),
               shifted = fma(std::numbers::log2e, bounded, rounder<T>);
  const Vec<T> scaled = total * select(y < exp_underflow<T>, 0, power_of_two(shifted));
  return select(equal(total, 0), dy, fma(-scaled, reduced_expm1(bounded, shifted - rounder<T>), dy - scaled));
}

// Softmax's gradient sums to 0. Where a probability near 1 makes dy - mean cancel, what is left of that sum
// is the error of the mean, which a further pass takes out.
template <class T>
void softmax_gradient_rows(Softmax kind, T* dx, const T* dy, const T* y, int64_t rows, int64_t count) {
  for (int64_t row = 0; row < rows; ++row, dx += count, dy += count, y += count) {
    if (kind == Softmax::plain) {
      const T mean = row_sum<T>(count, [=](auto at) { return at.load(dy) * at.load(y); });
      Vec<T> top;
      for_lanes<T>(count, [=, &top](auto at) {
        top = at_least(top, at.load(y));
        at.store(dx, at.load(y) * (at.load(dy) - mean));
      });
      if (!(top > 1 - saturation).any()) continue;
      const T error = row_sum<T>(count, [=](auto at) { return at.load(dx); });
      for_lanes<T>(count, [=](auto at) { at.store(dx, fma(-error, at.load(y), at.load(dx))); });
    } else {
      const T total = row_sum<T>(count, [=](auto at) { return at.load(dy); });
      for_lanes<T>(count,
                   [=](auto at) { at.store(dx, log_softmax_gradient<T>(at.load(dy), at.load(y), total)); });
    }
  }
}

template <class T>
void log_softmax_at_rows(T* y, T* shifts, const T* x, const int64_t* classes, int64_t rows, int64_t count) {
  for (int64_t row = 0; row < rows; ++row, x += count, shifts += 2) {
    shifts[0] = row_max(x, count);
    shifts[1] = log_sum_exp(x, count, shifts[0]);
    y[row] = x[classes[row]] - shifts[0] - shifts[1];
  }
}

// dy (one_hot - softmax). A row that the loss ignores has a dy of 0, and gets 0 even where x is NaN.
template <class T>
void log_softmax_at_gradient_rows(T* dx, const T* dy, const T* shifts, const T* x, const int64_t* classes,
                                  int64_t rows, int64_t count) {
  for (int64_t row = 0; row < rows; ++row, dx += count, x += count, shifts += 2) {
    if (dy[row] == 0) {
      std::fill_n(dx, count, T{0});
      continue;
    }
    const T top = shifts[0], shift = shifts[1], factor = -dy[row];
    for_lanes<T>(count, [=](auto at) { at.store(dx, factor * exp_of_negative(at.load(x) - top - shift)); });
    dx[classes[row]] = factor * hn::GetLane(expm1(Vec<T>(x[classes[row]] - top - shift)).raw);
  }
}

// Softmax down `width` neighbouring columns of `count` rows that lie `stride` apart.
template <class T>
void softmax_columns(Softmax kind, T* y, const T* x, int64_t count, int64_t width, int64_t stride) {
  const pool::Scratch<T> scratch(3 * width);
  T *top = scratch.data(), *total = top + width, *ones = total + width;
  const auto each = [=](const auto& body) {
    for (int64_t row = 0; row < count; ++row) {
      for_lanes<T>(width, [&](auto at) { body(at, y + row * stride, at.load(x + row * stride)); });
    }
  };
  std::fill_n(top, width, -infinity<T>);
  std::fill_n(total, 2 * width, T{0});
  each([=](auto at, T*, Vec<T> value) { at.store(top, maximum(at.load(top), value)); });
  each([=](auto at, T* out, Vec<T> value) {
    const Vec<T> shifted = value - at.load(top), term = exp_of_negative(shifted);
    at.store(out, kind == Softmax::plain ? term : shifted);
    if (kind == Softmax::plain) return at.store(total, at.load(total) + term);
    at.store(total, at.load(total) + select(shifted >= 0, 0, term));
    at.store(ones, at.load(ones) + select(shifted >= 0, 1, 0));
  });
  for_lanes<T>(width, [=](auto at) {
    at.store(total,
             kind == Softmax::plain ? 1 / at.load(total) : log1p(at.load(total) + (at.load(ones) - 1)));
  });
  each([=](auto at, T* out, Vec<T>) {
    at.store(out, kind == Softmax::plain ? at.load(out) * at.load(total) : at.load(out) - at.load(total));
  });
}

template <class T>
void softmax_gradient_columns(Softmax kind, T* dx, const T* dy, const T* y, int64_t count, int64_t width,
                              int64_t stride) {
  const pool::Scratch<T> scratch(width);
  T* total = scratch.data();
  const auto each = [=](const auto& body) {
    for (int64_t first = 0; first < count * stride; first += stride) {
      for_lanes<T>(width, [&](auto at) { body(at, dx + first, at.load(dy + first), at.load(y + first)); });
    }
  };
  std::fill_n(total, width, T{0});
  each([=](auto at, T*, Vec<T> g, Vec<T> output) {
    at.store(total, at.load(total) + (kind == Softmax::plain ? g * output : g));
  });
  Vec<T> top;
  each([=, &top](auto at, T* out, Vec<T> g, Vec<T> output) {
    top = at_least(top, output);
    at.store(out, kind == Softmax::plain ? output * (g - at.load(total))
                                         : log_softmax_gradient(g, output, at.load(total)));
  });
  if (!(top > 1 - saturation).any()) return;  // which logarithms of probabilities never are
  std::fill_n(total, width, T{0});
  each([=](auto at, T* out, Vec<T>, Vec<T>) { at.store(total, at.load(total) + at.load(out)); });
  each([=](auto at, T* out, Vec<T>, Vec<T> output) {
    at.store(out, fma(-at.load(total), output, at.load(out)));
  });
}

GRADUS_EXPORT_REAL(log_softmax_at_rows)
GRADUS_EXPORT_REAL(log_softmax_at_gradient_rows)
GRADUS_EXPORT_REAL(softmax_columns)
GRADUS_EXPORT_REAL(softmax_gradient_columns)
GRADUS_EXPORT_REAL(softmax_rows)
GRADUS_EXPORT_REAL(softmax_gradient_rows)

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::kernel {

HWY_EXPORT(log_softmax_at_rows_versions);
HWY_EXPORT(log_softmax_at_gradient_rows_versions);
HWY_EXPORT(softmax_columns_versions);
HWY_EXPORT(softmax_gradient_columns_versions);
HWY_EXPORT(softmax_rows_versions);
HWY_EXPORT(softmax_gradient_rows_versions);

namespace {

// Calls lines(T{}, first element, how many, their length, the distance between a line's elements) on pieces
// that are entire rows, or strips of columns.
template <class Lines>
void for_softmax_lines(const Array& y, int64_t dim, const Lines& lines) {
  if (y.numel() == 0) return;
  const int64_t count = y.rank() == 0 ? 1 : y.shape()[dim];
  const int64_t stride = dim + 1 >= y.rank() ? 1 : y.shape().sub(dim + 1, y.rank()).numel();
  with_real_type(y.dtype(), [&](auto zero) {
    if (stride == 1) {
      return parallel_ranges(y.numel() / count, 3 * count + 100, [&](int64_t begin, int64_t end) {
        lines(zero, begin * count, end - begin, count, 1);
      });
    }
    const int64_t strip = tuning::column_strip, strips = ceil_div(stride, strip);
    parallel_for(y.numel() / count / stride * strips, 4 * y.numel(), [&](int64_t piece) {
      const int64_t column = piece % strips * strip;
      lines(zero, piece / strips * count * stride + column, std::min(strip, stride - column), count, stride);
    });
  });
}

}  // namespace

bool softmax_supports(const Shape& shape, int64_t dim) {
  if (dim + 1 >= shape.size()) return true;
  const int64_t stride = shape.sub(dim + 1, shape.size()).numel();
  return stride == 1 ||
         (stride >= tuning::softmax_min_columns && shape[dim] <= tuning::softmax_max_column_length);
}

void softmax(Softmax kind, const Array& y, const Array& x, int64_t dim) {
  for_softmax_lines(y, dim, [&]<class T>(T, int64_t first, int64_t lines, int64_t count, int64_t stride) {
    T *to = y.data<T>() + first, *from = x.data<T>() + first;
    if (stride == 1) return GRADUS_DISPATCH_REAL(softmax_rows, T)(kind, to, from, lines, count);
    return GRADUS_DISPATCH_REAL(softmax_columns, T)(kind, to, from, count, lines, stride);
  });
}

void softmax_gradient(Softmax kind, const Array& dx, const Array& dy, const Array& y, int64_t dim) {
  for_softmax_lines(y, dim, [&]<class T>(T, int64_t first, int64_t lines, int64_t count, int64_t stride) {
    T *to = dx.data<T>() + first, *g = dy.data<T>() + first, *output = y.data<T>() + first;
    if (stride == 1) return GRADUS_DISPATCH_REAL(softmax_gradient_rows, T)(kind, to, g, output, lines, count);
    return GRADUS_DISPATCH_REAL(softmax_gradient_columns, T)(kind, to, g, output, count, lines, stride);
  });
}

void log_softmax_at(const Array& y, const Array& shifts, const Array& x, const Array& classes) {
  for_softmax_lines(x, x.rank() - 1, [&]<class T>(T, int64_t first, int64_t rows, int64_t count, int64_t) {
    const int64_t row = first / count;
    GRADUS_DISPATCH_REAL(log_softmax_at_rows, T)
    (y.data<T>() + row, shifts.data<T>() + 2 * row, x.data<T>() + first, classes.data<int64_t>() + row, rows,
     count);
  });
}

void log_softmax_at_gradient(const Array& dx, const Array& dy, const Array& shifts, const Array& x,
                             const Array& classes) {
  for_softmax_lines(x, x.rank() - 1, [&]<class T>(T, int64_t first, int64_t rows, int64_t count, int64_t) {
    const int64_t row = first / count;
    GRADUS_DISPATCH_REAL(log_softmax_at_gradient_rows, T)
    (dx.data<T>() + first, dy.data<T>() + row, shifts.data<T>() + 2 * row, x.data<T>() + first,
     classes.data<int64_t>() + row, rows, count);
  });
}

}  // namespace gradus::kernel
#endif
