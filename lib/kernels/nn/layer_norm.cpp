// Normalizes rows, forward and backward.
#include <gradus/lib/kernels/nn/layer_norm.hpp>

#include <gradus/lib/kernels/conditioning.hpp>
#include <gradus/lib/kernels/reduce.hpp>
#include <gradus/lib/kernels/tuning.hpp>

#include <atomic>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/lib/kernels/nn/layer_norm.cpp>
#include <hwy/foreach_target.h>

#include <gradus/lib/kernels/simd/rows.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

template <class T>
bool normalize_band(const RowNorm& norm, T* y, T* statistics, const T* x, const T* weight, const T* bias,
                    int64_t rows) {
  const int64_t n = norm.length;
  for (int64_t row = 0; row < rows; ++row) {
    statistics[2 * row] = norm.centers ? row_sum<T>(n, [=](auto at) { return at.load(x + row * n); }) / n : 0;
  }
  bool accurate = true;
  // A second pass, because the mean of the squares less the square of the mean would cancel.
  for (int64_t row = 0; row < rows; ++row) {
    const T squares = row_sum<T>(n, [=, mean = statistics[2 * row]](auto at) {
      const Vec<T> centered = at.load(x + row * n) - mean;
      return centered * centered;
    });
    const T variance = squares / n, eps = static_cast<T>(norm.eps);
    accurate = accurate && is_well_conditioned(statistics[2 * row], variance, eps);
    statistics[2 * row + 1] = 1 / std::sqrt(variance + eps);
  }
  for (int64_t row = 0; row < rows; ++row) {
    for_lanes<T>(n, [=, mean = statistics[2 * row], scale = statistics[2 * row + 1]](auto at) {
      Vec<T> value = (at.load(x + row * n) - mean) * scale;
      if (weight != nullptr) value *= at.load(weight);
      at.store(y + row * n, bias != nullptr ? value + at.load(bias) : value);
    });
  }
  return accurate;
}

// With u the normalized row and g = dy weight: dx = (g - mean(g) - u mean(g u)) / stddev.
template <class T>
void band_gradient(const RowNorm& norm, T* dx, T* d_affine, const T* dy, const T* statistics, const T* x,
                   const T* weight, int64_t rows) {
  const int64_t n = norm.length;
  const auto normalized = [=](auto at, int64_t row) {
    return (at.load(x + row * n) - statistics[2 * row]) * statistics[2 * row + 1];
  };
  const auto weighted = [=](auto at, int64_t row) {
    return weight != nullptr ? at.load(dy + row * n) * at.load(weight) : at.load(dy + row * n);
  };
  std::array<T, tuning::layer_norm_band> mean{}, projection{};
  for (int64_t row = 0; row < rows; ++row) {
    if (norm.centers) mean[row] = row_sum<T>(n, [&](auto at) { return weighted(at, row); }) / n;
    projection[row] = row_sum<T>(n, [&](auto at) { return weighted(at, row) * normalized(at, row); }) / n;
  }
  for_lanes<T>(n, [&](auto at) {
    Vec<T> d_weight, d_bias;
    for (int64_t row = 0; row < rows; ++row) {
      const Vec<T> u = normalized(at, row), g = at.load(dy + row * n);
      d_weight = fma(g, u, d_weight);
      d_bias += g;
      at.store(dx + row * n,
               fma(-projection[row], u, weighted(at, row) - mean[row]) * statistics[2 * row + 1]);
    }
    at.store(d_affine, at.load(d_affine) + d_weight);
    at.store(d_affine + n, at.load(d_affine + n) + d_bias);
  });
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
        if (!normalize(norm, y.data<T>() + first, statistics.data<T>() + 2 * row, x.data<T>() + first,
                       weight.data<T>(), bias.data<T>(), std::min(layer_norm_band, end - row))) {
          accurate = false;
        }
      }
    });
  });
  return accurate;
}

void normalize_rows_gradient(const RowNorm& norm, const Array& dx, const Array& d_affine, const Array& dy,
                             const Array& statistics, const Array& x, const Array& weight) {
  const Ranges ranges(statistics.shape()[0], 4 * norm.length + 50, tuning::norm_partial_sums);
  with_real_type(x.dtype(), [&]<class T>(T) {
    sum_over_ranges<T>(d_affine, ranges, [&](T* sums, int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; row += layer_norm_band) {
        const int64_t first = row * norm.length;
        GRADUS_DISPATCH_REAL(band_gradient, T)
        (norm, dx.data<T>() + first, sums, dy.data<T>() + first, statistics.data<T>() + 2 * row,
         x.data<T>() + first, weight.data<T>(), std::min(layer_norm_band, end - row));
      }
    });
  });
}

}  // namespace gradus::kernel
#endif
