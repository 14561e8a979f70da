// Pooling, with vectors across the channels.
#include <gradus/lib/kernels/conv/pooling.hpp>

#include <gradus/lib/kernels/matmul/matrix.hpp>
#include <gradus/lib/kernels/tuning.hpp>
#include <gradus/lib/runtime/parallel.hpp>

#include <cmath>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/lib/kernels/conv/pooling.cpp>
#include <hwy/foreach_target.h>

#include <gradus/lib/kernels/simd/kernel.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {
namespace {

// One output's window, for one vector of channels.
template <class T>
struct PoolWindow {
  T* corner;
  int64_t rows, cols, row_step, col_step;
  int64_t divisor;

  // Calls visit(pixel, its number in the window).
  template <class Visit>
  HWY_INLINE void each(const Visit& visit) const {
    Vec<T> number;
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t col = 0; col < cols; ++col, number += 1)
        visit(corner + row * row_step + col * col_step, number);
    }
  }
};

// Calls body(at, window, the output pixel's offset) for the batch's output rows [begin, end).
template <class T, class Body>
HWY_INLINE void for_windows(const Pooling& pooling, const Array& x, int64_t begin, int64_t end,
                            const Body& body) {
  const int64_t height = x.shape()[1], width = x.shape()[2], channels = x.shape()[3];
  const int64_t rows = std::ssize(pooling.down.spans);
  const int64_t row_step = pooling.down.spacing * width * channels,
                col_step = pooling.across.spacing * channels;
  const std::span<const PoolSpan> spans = pooling.across.spans;
  for (int64_t row = begin, out = begin * std::ssize(spans) * channels; row < end; ++row) {
    const PoolSpan down = pooling.down.spans[row % rows];
    T* top = x.data<T>() + (row / rows * height + down.first) * width * channels;
    for (const PoolSpan& across : spans) {
      const PoolWindow<T> window{top + across.first * channels, down.count, across.count, row_step, col_step,
                                 down.divisor * across.divisor};
      for_lanes<T>(channels, [&](auto at) { body(at, window, out); });
      out += channels;
    }
  }
}

}  // namespace

template <class T>
void max_pool_rows(const Pooling& pooling, T* y, T* choices, const Array& x, int64_t begin, int64_t end) {
  for_windows<T>(pooling, x, begin, end, [=](auto at, const PoolWindow<T>& window, int64_t out) {
    Vec<T> best = -infinity<T>, choice;
    window.each([&](const T* pixel, Vec<T> number) {
      const Vec<T> value = at.load(pixel);
      const Mask<T> better = (value > best) | is_nan(value);
      best = select(better, value, best);
      choice = select(better, number, choice);
    });
    at.store(y + out, best);
    if (choices != nullptr) at.store(choices + out, choice);
  });
}

// The maximum of a full window at every place in each row of `x`, with vectors along the row.
template <class T>
void sliding_max(const Matrix<T> y, const Matrix<T> x, int64_t size, int64_t spacing) {
  for (int64_t row = 0; row < y.rows; ++row) {
    for_lanes<T>(y.cols, [=, to = y.at(row), from = x.at(row)](auto at) {
      Vec<T> best = at.load(from);
      for (int64_t tap = 1; tap < size; ++tap) best = maximum(best, at.load(from + tap * spacing));
      at.store(to, best);
    });
  }
}

template <class T>
void linear_pool_rows(const Pooling& pooling, T* y, T* choices, const Array& x, int64_t begin, int64_t end) {
  for_windows<T>(pooling, x, begin, end, [=](auto at, const PoolWindow<T>& window, int64_t out) {
    Vec<T> result;
    if (choices != nullptr) {
      const Vec<T> choice = at.load(choices + out);
      window.each([&](const T* pixel, Vec<T> number) {
        result = select(equal(choice, number), at.load(pixel), result);
      });
    } else {
      window.each([&](const T* pixel, Vec<T>) { result += at.load(pixel); });
      result = result / window.divisor;
    }
    at.store(y + out, result);
  });
}

template <class T>
void unpool_rows(const Pooling& pooling, T* y, T* choices, const Array& x, int64_t begin, int64_t end) {
  for_windows<T>(pooling, x, begin, end, [=](auto at, const PoolWindow<T>& window, int64_t out) {
    if (choices != nullptr) {
      const Vec<T> g = at.load(y + out), choice = at.load(choices + out);
      window.each([&](T* pixel, Vec<T> number) {
        at.store(pixel, at.load(pixel) + select(equal(choice, number), g, 0));
      });
    } else {
      const Vec<T> share = at.load(y + out) / window.divisor;
      window.each([&](T* pixel, Vec<T>) { at.store(pixel, at.load(pixel) + share); });
    }
  });
}

GRADUS_EXPORT_REAL(max_pool_rows)
GRADUS_EXPORT_REAL(sliding_max)
GRADUS_EXPORT_REAL(linear_pool_rows)
GRADUS_EXPORT_REAL(unpool_rows)

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::kernel {

HWY_EXPORT(max_pool_rows_versions);
HWY_EXPORT(sliding_max_versions);
HWY_EXPORT(linear_pool_rows_versions);
HWY_EXPORT(unpool_rows_versions);

namespace {

template <class Rows>
void pool_in_parallel(const Array& y, const Array& x, const Rows& rows) {
  if (y.numel() == 0) return;
  const int64_t count = y.shape()[0] * y.shape()[1];
  parallel_ranges(count, 2 * (x.numel() + y.numel()) / count, [&](int64_t begin, int64_t end) {
    with_real_type(x.dtype(), [&](auto zero) { rows(zero, begin, end); });
  });
}

// `y` and `x` have a row for each of a few channels. The spans [begin, end) are those that meet no padding.
template <class T>
void max_pool_channels(const PoolAxis& axis, int64_t begin, int64_t end, const Matrix<T>& y,
                       const Matrix<T>& x) {
  // A segment of the input at a time stays in cache; the pitch keeps its rows out of each other's cache sets.
  constexpr int64_t segment = tuning::pooling_segment_bytes / sizeof(T), pitch = segment + 16;
  const int64_t places = ceil_div(segment, axis.stride);
  const pool::Scratch<T> space(2 * y.rows * pitch);
  for (int64_t first = begin; first < end; first += places) {
    const int64_t count = std::min(places, end - first), start = axis.spans[first].first;
    const Matrix<T> slid{space.data(), y.rows, (count - 1) * axis.stride + 1, pitch};
    const Matrix<T> picked{space.data() + (axis.stride > 1 ? y.rows * pitch : 0), y.rows, count, pitch};
    GRADUS_DISPATCH_REAL(sliding_max, T)(slid, x.col_range(start, x.cols - start), axis.size, axis.spacing);
    if (axis.stride > 1) copy_matrix(picked, {slid.data, y.rows, count, pitch, axis.stride});
    copy_matrix(y.col_range(first, count), picked);
  }
  const auto at_edge = [&](int64_t place) {
    for (int64_t row = 0; row < y.rows; ++row) {
      T& best = *y.at(row, place) = -std::numeric_limits<T>::infinity();
      for (int64_t tap = 0; tap < axis.spans[place].count; ++tap) {
        const T value = *x.at(row, axis.spans[place].first + tap * axis.spacing);
        if (value > best || std::isnan(value)) best = value;
      }
    }
  };
  for (int64_t place = 0; place < begin; ++place) at_edge(place);
  for (int64_t place = end; place < y.cols; ++place) at_edge(place);
}

}  // namespace

void max_pool_signals(const PoolAxis& axis, const Array& y, const Array& x) {
  const auto is_full = [&](const PoolSpan& span) { return span.count == axis.size; };
  const auto first_full = std::ranges::find_if(axis.spans, is_full);
  const int64_t begin = first_full - axis.spans.begin(),
                end = begin + std::ranges::count_if(axis.spans, is_full);
  constexpr int64_t group = tuning::pooling_channels;
  const int64_t channels = x.shape()[1], groups = ceil_div(channels, group);
  with_real_type(x.dtype(), [&]<class T>(T) {
    parallel_for(x.shape()[0] * groups, 2 * (x.numel() + y.numel()), [&](int64_t piece) {
      const int64_t sample = piece / groups, channel = piece % groups * group,
                    rows = std::min(group, channels - channel);
      max_pool_channels(axis, begin, end, matrix<T>(y, sample * y.strides()[0]).t().row_range(channel, rows),
                        matrix<T>(x, sample * x.strides()[0]).row_range(channel, rows));
    });
  });
}

void max_pool(const Pooling& pooling, const Array& y, const Array& choices, const Array& x) {
  pool_in_parallel(y, x, [&]<class T>(T, int64_t begin, int64_t end) {
    GRADUS_DISPATCH_REAL(max_pool_rows, T)(pooling, y.data<T>(), choices.data<T>(), x, begin, end);
  });
}

void linear_pool(const Pooling& pooling, const Array& y, const Array& choices, const Array& x) {
  pool_in_parallel(y, x, [&]<class T>(T, int64_t begin, int64_t end) {
    GRADUS_DISPATCH_REAL(linear_pool_rows, T)(pooling, y.data<T>(), choices.data<T>(), x, begin, end);
  });
}

void unpool(const Pooling& pooling, const Array& y, const Array& choices, const Array& x) {
  if (x.numel() == 0) return;
  // Windows may overlap, so an entire image stays with one thread.
  const int64_t image_size = x.numel() / x.shape()[0], row_size = image_size / x.shape()[1],
                rows = y.shape()[1];
  parallel_ranges(x.shape()[0], 2 * image_size, [&](int64_t begin, int64_t end) {
    with_real_type(x.dtype(), [&]<class T>(T) {
      for (int64_t image = begin; image < end; ++image) {
        T* pixels = x.data<T>() + image * image_size;
        int64_t cleared = 0;  // each row just before it is added to, while it is in cache
        for (int64_t row = 0; row < rows; ++row) {
          const PoolSpan& span = pooling.down.spans[row];
          const int64_t reach =
              std::min(span.first + span.count * pooling.down.spacing, x.shape()[1]) * row_size;
          if (reach > cleared) std::fill(pixels + std::exchange(cleared, reach), pixels + reach, T{});
          GRADUS_DISPATCH_REAL(unpool_rows, T)
          (pooling, y.data<T>(), choices.data<T>(), x, image * rows + row, image * rows + row + 1);
        }
        std::fill(pixels + cleared, pixels + image_size, T{});
      }
    });
  });
}

}  // namespace gradus::kernel
#endif
