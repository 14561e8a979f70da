// Batch normalization as sums over each channel and an affine map of each channel.
#include <gradus/lib/kernels/nn/batch_norm.hpp>

#include <gradus/lib/kernels/loop.hpp>
#include <gradus/lib/kernels/reduce.hpp>
#include <gradus/lib/kernels/tuning.hpp>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/lib/kernels/nn/batch_norm.cpp>
#include <hwy/foreach_target.h>

#include <gradus/lib/kernels/simd/rows.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

// Adds, for each channel and with d = x - mean, the sums of u and of u d, where u is g or else d.
template <class T>
void add_channel_sums(double* sums, const T* g, const T* x, const T* mean, int64_t outer, int64_t channels,
                      int64_t inner) {
  if (inner != 1) {
    for (int64_t row = 0; row < outer * channels; ++row) {
      const int64_t c = row % channels;
      const auto d = [=](auto at) { return at.load(x + row * inner) - mean[c]; };
      const auto u = [=](auto at) { return g != nullptr ? at.load(g + row * inner) : d(at); };
      sums[c] += row_sum<T>(inner, u);
      sums[channels + c] += row_sum<T>(inner, [=](auto at) { return u(at) * d(at); });
    }
    return;
  }
  constexpr int64_t band = tuning::batch_norm_band;
  for (int64_t first = 0; first < outer; first += band) {
    for_lanes<T>(channels, [=](auto at) {
      Vec<T> sum, product;
      for (int64_t row = first; row < std::min(first + band, outer); ++row) {
        const Vec<T> d = at.load(x + row * channels) - at.load(mean),
                     u = g != nullptr ? at.load(g + row * channels) : d;
        sum += u;
        product = fma(u, d, product);
      }
      std::array<T, 2 * lanes<T>> parts;
      store(parts.data(), sum);
      store(parts.data() + lanes<T>, product);
      for (int64_t i = 0; i < at.count; ++i) sums[at.offset + i] += parts[i];
      for (int64_t i = 0; i < at.count; ++i) sums[channels + at.offset + i] += parts[lanes<T> + i];
    });
  }
}

// out = (x - k0) k1 + k2 + g k3, with each k one number for each channel and g optional.
template <class T>
void affine_channels(T* out, const T* g, const T* x, const T* k, int64_t outer, int64_t channels,
                     int64_t inner) {
  const auto affine = [=](int64_t row, int64_t length, const auto& factor) {
    for_lanes<T>(length, [&](auto at) {
      const Vec<T> value = fma(at.load(x + row * length) - factor(at, 0), factor(at, 1), factor(at, 2));
      at.store(out + row * length,
               g != nullptr ? fma(at.load(g + row * length), factor(at, 3), value) : value);
    });
  };
  for (int64_t row = 0; row < (inner != 1 ? outer * channels : outer); ++row) {
    if (inner != 1) {
      affine(row, inner, [=, c = row % channels](auto, int i) { return Vec<T>(k[i * channels + c]); });
    } else {
      affine(row, channels, [=](auto at, int i) { return at.load(k + i * channels); });
    }
  }
}

GRADUS_EXPORT_REAL(add_channel_sums)
GRADUS_EXPORT_REAL(affine_channels)

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::kernel {

HWY_EXPORT(add_channel_sums_versions);
HWY_EXPORT(affine_channels_versions);

namespace {

template <class T>
const T* data_or_null(const Array& array, int64_t first) {
  return array.defined() ? array.data<T>() + first : nullptr;
}

template <class T>
Array channel_sums(const Array& g, const Array& x, const Array& mean) {
  const int64_t channels = x.shape()[1], inner = x.shape()[2], size = channels * inner;
  Array total({2 * channels}, DType::f64);
  const Ranges ranges(x.shape()[0], 2 * size, tuning::norm_partial_sums);
  sum_over_ranges<double>(total, ranges, [&](double* sums, int64_t begin, int64_t end) {
    GRADUS_DISPATCH_REAL(add_channel_sums, T)
    (sums, data_or_null<T>(g, begin * size), x.data<T>() + begin * size, mean.data<T>(), end - begin,
     channels, inner);
  });
  return total;
}

// `factors(c)` gives k1, k2 and k3 of affine_channels.
template <class T, class Factors>
void affine(const Array& out, const Array& g, const Array& x, const Array& mean, const Factors& factors) {
  const int64_t channels = x.shape()[1], inner = x.shape()[2], size = channels * inner;
  const pool::Scratch<T> k(4 * channels);
  for (int64_t c = 0; c < channels; ++c) {
    k[c] = mean.data<T>()[c];
    for (int64_t i = 1; const double factor : factors(c)) k[i++ * channels + c] = static_cast<T>(factor);
  }
  parallel_ranges(x.shape()[0], size, [&](int64_t begin, int64_t end) {
    GRADUS_DISPATCH_REAL(affine_channels, T)
    (out.data<T>() + begin * size, data_or_null<T>(g, begin * size), x.data<T>() + begin * size, k.data(),
     end - begin, channels, inner);
  });
}

template <class T>
double inverse_stddev(const ChannelNorm& norm, int64_t c) {
  return 1 / std::sqrt(norm.variance.data<T>()[c] + norm.eps);
}

template <class T>
double gain(const ChannelNorm& norm, int64_t c) {
  return inverse_stddev<T>(norm, c) * (norm.weight.defined() ? norm.weight.data<T>()[c] : 1);
}

}  // namespace

void channel_moments(const Array& mean, const Array& variance, const Array& x) {
  const int64_t channels = x.shape()[1];
  const auto count = static_cast<double>(x.shape()[0] * x.shape()[2]);
  reduce(ReduceOp::sum, mean, x, {1, channels, 1});
  with_real_type(x.dtype(), [&]<class T>(T) {
    for (int64_t c = 0; c < channels; ++c) mean.data<T>()[c] /= static_cast<T>(count);
    const Array sums = channel_sums<T>({}, x, mean);
    for (int64_t c = 0; c < channels; ++c)
      variance.data<T>()[c] = static_cast<T>(sums.data<double>()[channels + c] / count);
  });
}

void normalize_channels(const ChannelNorm& norm, const Array& y, const Array& x, const Array& bias) {
  with_real_type(x.dtype(), [&]<class T>(T) {
    affine<T>(y, {}, x, norm.mean, [&](int64_t c) {
      return std::array<double, 3>{gain<T>(norm, c), bias.defined() ? bias.data<T>()[c] : 0, 0};
    });
  });
}

void normalize_channels_gradient(const ChannelNorm& norm, const Array& dx, const Array& d_weight,
                                 const Array& d_bias, const Array& dy, const Array& x) {
  const int64_t channels = x.shape()[1];
  const auto count = static_cast<double>(x.shape()[0] * x.shape()[2]);
  with_real_type(x.dtype(), [&]<class T>(T) {
    const Array sums = channel_sums<T>(dy, x, norm.mean);
    const double *sum = sums.data<double>(), *product = sum + channels;
    for (int64_t c = 0; c < channels; ++c) {
      d_bias.data<T>()[c] = static_cast<T>(sum[c]);
      d_weight.data<T>()[c] = static_cast<T>(product[c] * inverse_stddev<T>(norm, c));
    }
    if (!dx.defined()) return;
    if (!norm.from_batch) {  // x plays no part, even where it is NaN
      const Array origin({channels}, x.dtype());
      fill(origin, 0);
      return affine<T>(dx, {}, dy, origin,
                       [&](int64_t c) { return std::array<double, 3>{gain<T>(norm, c), 0, 0}; });
    }
    affine<T>(dx, dy, x, norm.mean, [&](int64_t c) {
      const double scale = gain<T>(norm, c), inverse = inverse_stddev<T>(norm, c);
      return std::array<double, 3>{-scale * inverse * inverse * product[c] / count, -scale * sum[c] / count,
                                   scale};
    });
  });
}

}  // namespace gradus::kernel
#endif
