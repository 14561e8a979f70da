// Normalizes rows, forward and backward.
#include <gradus/lib/kernels/nn/layer_norm.hpp>

#include <gradus/lib/kernels/conditioning.hpp>
#include <gradus/lib/kernels/reduce.hpp>
#include <gradus/lib/kernels/tuning.hpp>

#include <atomic>
#include <cstring>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/lib/kernels/nn/layer_norm.cpp>
#include <hwy/foreach_target.h>

#include <gradus/lib/kernels/simd/rows.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

// A row of `statistics`. The mean is in two parts, so that a row far from zero keeps its deviations.
template <class T>
struct RowStatistics {
  T mean, residual, scale;

  [[nodiscard]] HWY_INLINE Vec<T> deviation(Vec<T> x) const { return x - mean - residual; }
};

template <class T>
bool normalize_band(const RowNorm& norm, T* y, T* saved, const T* x, const T* weight, const T* bias,
                    int64_t rows) {
  const int64_t n = norm.length;
  static_assert(sizeof(RowStatistics<T>) == row_statistics * sizeof(T));
  std::array<RowStatistics<T>, tuning::layer_norm_band> statistics;
  for (int64_t row = 0; row < rows; ++row) {
    statistics[row] = {norm.centers ? row_sum<T>(n, [=](auto at) { return at.load(x + row * n); }) / n : 0, 0,
                       0};
  }
  bool accurate = true;
  for (int64_t row = 0; row < rows; ++row) {
    RowStatistics<T> s = statistics[row];
    const auto deviation = [&](auto at) { return s.deviation(at.load(x + row * n)); };
    // A second pass, because the mean of the squares less the square of the mean would cancel.
    const auto square = [&](auto at) { return deviation(at) * deviation(at); };
    T variance = row_sum<T>(n, square) / n;
    if (!is_near_zero(s.mean, variance)) {
      s.residual = row_sum<T>(n, deviation) / n;
      variance = row_sum<T>(n, square) / n;
    }
    variance += static_cast<T>(norm.eps);
    accurate = accurate && is_moderate(variance);
    statistics[row] = {s.mean, s.residual, 1 / std::sqrt(variance)};
  }
  for (int64_t row = 0; row < rows; ++row) {
    for_lanes<T>(n, [=, s = statistics[row]](auto at) {
      Vec<T> value = s.deviation(at.load(x + row * n)) * s.scale;
      if (weight != nullptr) value *= at.load(weight);
      at.store(y + row * n, bias != nullptr ? value + at.load(bias) : value);
    });
  }
  std::memcpy(saved, statistics.data(), rows * sizeof(RowStatistics<T>));
  return accurate;
}

// With u the normalized row and g = dy weight: dx = (g - mean(g) - u mean(g u)) / stddev.
template <class T>
void band_gradient(const RowNorm& norm, T* dx, T* d_affine, const T* dy, const T* saved, const T* x,
                   const T* weight, int64_t rows) {
  const int64_t n = norm.length;
  std::array<RowStatistics<T>, tuning::layer_norm_band> statistics;  // a copy, which no store can change
  std::memcpy(statistics.data(), saved, rows * sizeof(RowStatistics<T>));
  const auto normalized = [=, &statistics](auto at, int64_t row) {
    return statistics[row].deviation(at.load(x + row * n)) * statistics[row].scale;
  };
  const auto weighted = [=](auto at, int64_t row) {
    return weight != nullptr ? at.load(dy + row * n) * at.load(weight) : at.load(dy + row * n);
  };
  std::array<T, tuning::layer_norm_band> mean{}, projection{};
  for (int64_t row = 0; row < rows; ++row) {
    if (norm.centers) mean[row] = row_sum<T>(n, [&](auto at) { return weighted(at, row); }) / n;
    projection[row] = row_sum<T>(n, [&](auto at) { return weighted(at, row) * normalized(at, row); }) / n;
  }
  for (int64_t first = 0; first < rows; first += tuning::layer_norm_rows) {
    for_lanes<T>(n, [&, count = std::min(tuning::layer_norm_rows, rows - first)](auto at) {
      Vec<T> d_weight, d_bias;
      for (int64_t row = first; row < first + count; ++row) {
        const Vec<T> u = normalized(at, row), g = at.load(dy + row * n);
        d_weight = fma(g, u, d_weight);
        d_bias += g;
        at.store(dx + row * n,
                 fma(-projection[row], u, weighted(at, row) - mean[row]) * statistics[row].scale);
      }
      at.store(d_affine, at.load(d_affine) + d_weight);
      at.store(d_affine + n, at.load(d_affine + n) + d_bias);
    });
  }
}

GRADUS_EXPORT_REAL(normalize_band)
GRADUS_EXPORT_REAL(band_gradient)

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::kernel {

HWY_EXPORT(normalize_band_versions);
HWY_EXPORT(band_gradient_versions);
using tuning::layer_norm_band;

bool normalize_rows(const RowNorm& norm, const Array& y, const Array& statistics, const Array& x,
                    const Array& weight, const Array& bias) {
  std::atomic<bool> accurate = true;
  with_real_type(x.dtype(), [&]<class T>(T) {
    const auto normalize = GRADUS_DISPATCH_REAL(normalize_band, T);
    parallel_ranges(statistics.shape()[0], 2 * norm.length + 50, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end && accurate; row += layer_norm_band) {
        const int64_t first = row * norm.length;
        if (!normalize(norm, y.data<T>() + first, statistics.data<T>() + row_statistics * row,
                       x.data<T>() + first, weight.data<T>(), bias.data<T>(),
                       std::min(layer_norm_band, end - row))) {
          accurate = false;
        }
      }
    });
  });
  return accurate;
}

void normalize_rows_gradient(const RowNorm& norm, const Array& dx, const Array& d_affine, const Array& dy,
                             const Array& statistics, const Array& x, const Array& weight) {
  const int64_t rows = statistics.shape()[0];
  const Ranges ranges(rows, 4 * norm.length + 50, tuning::norm_partial_sums(rows));
  with_real_type(x.dtype(), [&]<class T>(T) {
    sum_over_ranges<T>(d_affine, ranges, [&](T* sums, int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; row += layer_norm_band) {
        const int64_t first = row * norm.length;
        GRADUS_DISPATCH_REAL(band_gradient, T)
        (norm, dx.data<T>() + first, sums, dy.data<T>() + first, statistics.data<T>() + row_statistics * row,
         x.data<T>() + first, weight.data<T>(), std::min(layer_norm_band, end - row));
      }
    });
  });
}

}  // namespace gradus::kernel
#endif
