// Batch normalization as sums over each channel and an affine map of each channel.
#include <gradus/lib/kernels/nn/batch_norm.hpp>

#include <gradus/lib/kernels/reduce.hpp>
#include <gradus/lib/kernels/tuning.hpp>

#include <cmath>
#include <functional>
#include <numbers>
#include <utility>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/lib/kernels/nn/batch_norm.cpp>
#include <hwy/foreach_target.h>

#include <gradus/lib/kernels/simd/rows.hpp>

// The kernels take rows. With inner = 1 a row has one element of each channel; otherwise it has `inner`
// elements of one channel, and the first row's channel is `first_channel`.
HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

// Adds, for each channel and with d = x - center, the sums of u and of u d, where u is g or else d.
template <class T>
void add_channel_sums(T* sums, const T* g, const T* x, const T* center, int64_t rows, int64_t channels,
                      int64_t inner, int64_t first_channel) {
  if (inner != 1) {
    for (int64_t row = 0, c = first_channel; row < rows; ++row, c = c + 1 < channels ? c + 1 : 0) {
      const auto d = [=](auto at) { return at.load(x + row * inner) - center[c]; };
      const auto u = [=](auto at) { return g != nullptr ? at.load(g + row * inner) : d(at); };
      sums[c] += row_sum<T>(inner, u);
      sums[channels + c] += row_sum<T>(inner, [=](auto at) { return u(at) * d(at); });
    }
    return;
  }
  const auto add_band = [=](int64_t first, auto count) {
    for_lanes<T>(channels, [=](auto at) {
      const Vec<T> origin = at.load(center);
      Vec<T> sum, product;
      for (int64_t row = first; row < first + count; ++row) {
        const Vec<T> d = at.load(x + row * channels) - origin,
                     u = g != nullptr ? at.load(g + row * channels) : d;
        sum += u;
        product = fma(u, d, product);
      }
      at.store(sums, at.load(sums) + sum);
      at.store(sums + channels, at.load(sums + channels) + product);
    });
  };
  constexpr std::integral_constant<int64_t, tuning::batch_norm_band> band;  // a constant, to unroll the loop
  int64_t row = 0;
  for (; row + band <= rows; row += band) add_band(row, band);
  if (row < rows) add_band(row, rows - row);
}

// With z = (x - k0) k1 + k2 and each k one number for each channel, out = activation(z) if `g` is null.
// Otherwise it is the gradient before the activation or, if there is none, z + g k3.
template <class T>
HWY_FLATTEN void affine_channels(NormActivation activation, T* out, const T* g, const T* x, const T* k,
                                 int64_t rows, int64_t channels, int64_t inner, int64_t first_channel) {
  using V = Vec<T>;
  const auto each = [=](auto finish) {
    const auto write = [=](auto at, int64_t first, const std::array<V, 4>& factors) {
      const V z = fma(at.load(x + first) - factors[0], factors[1], factors[2]);
      if constexpr (std::invocable<decltype(finish), V>) {
        at.store(out + first, finish(z));
      } else {
        at.store(out + first, finish(z, at.load(g + first), factors[3]));
      }
    };
    for (int64_t row = 0, c = first_channel; row < rows; ++row) {
      if (inner == 1) {
        for_lanes<T>(channels, [=](auto at) {
          write(at, row * channels,
                {at.load(k), at.load(k + channels), at.load(k + 2 * channels), at.load(k + 3 * channels)});
        });
      } else {
        const std::array<V, 4> factors{k[c], k[channels + c], k[2 * channels + c], k[3 * channels + c]};
        for_lanes<T>(inner, [&](auto at) { write(at, row * inner, factors); });
        c = c + 1 < channels ? c + 1 : 0;
      }
    }
  };
  switch (activation) {
    case NormActivation::none:
      if (g == nullptr) return each([](V z) { return z; });
      return each([](V z, V dy, V k3) { return fma(dy, k3, z); });
    case NormActivation::relu:
      if (g == nullptr) return each([](V z) { return at_least(z, 0); });
      return each([](V z, V dy, V) { return select(z <= 0, 0, dy); });
    case NormActivation::silu:
      if (g == nullptr) return each([](V z) { return z * sigmoid(z); });
      return each([](V z, V dy, V) { return dy * silu_slope(z); });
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

// The work (see parallel.hpp) of an element in a pass.
int64_t element_work(NormActivation activation) { return activation == NormActivation::silu ? 4 : 2; }

// An input as rows, and the passes over it.
template <class T>
struct ChannelRows {
  explicit ChannelRows(const Array& input)
      : x(input.data<T>()),
        channels(input.shape()[1]),
        inner(input.shape()[2]),
        length(inner == 1 ? channels : inner),
        sample_rows(inner == 1 ? 1 : channels),
        rows(input.shape()[0] * sample_rows),
        channel_size(input.shape()[0] * inner) {}

  // affine_channels on rows [begin, end).
  void affine(NormActivation activation, T* out, const T* g, const T* k, int64_t begin, int64_t end) const {
    const int64_t first = begin * length;
    GRADUS_DISPATCH_REAL(affine_channels, T)
    (activation, out + first, g != nullptr ? g + first : g, x + first, k, end - begin, channels, inner,
     begin % sample_rows);
  }
  void affine(NormActivation activation, T* out, const T* g, const T* k) const {
    parallel_ranges(rows, element_work(activation) * length,
                    [&](int64_t begin, int64_t end) { affine(activation, out, g, k, begin, end); });
  }

  // The sums of add_channel_sums, as doubles. `g_of(begin, end)` gives g for a block of rows, or null.
  template <class G>
  [[nodiscard]] Array sums(const T* center, int64_t work, const G& g_of) const {
    Array total({2 * channels}, DType::f64);
    const int64_t block = round_up(ceil_div(tuning::batch_norm_block, std::max<int64_t>(length, 1)),
                                   inner == 1 ? tuning::batch_norm_band : 1);
    const Ranges ranges(rows, work * length, tuning::norm_partial_sums(channel_size));
    sum_over_ranges<double>(total, ranges, [&](double* wide, int64_t begin, int64_t end) {
      const pool::Scratch<T> narrow(2 * channels);
      const int64_t chunk = tuning::batch_norm_chunk * sample_rows;
      for (int64_t first = begin; first < end; first += chunk) {
        std::fill_n(narrow.data(), 2 * channels, T{});
        for (int64_t row = first, stop = std::min(first + chunk, end); row < stop; row += block) {
          const int64_t count = std::min(block, stop - row);
          GRADUS_DISPATCH_REAL(add_channel_sums, T)
          (narrow.data(), g_of(row, row + count), x + row * length, center, count, channels, inner,
           row % sample_rows);
        }
        std::transform(wide, wide + 2 * channels, narrow.data(), wide, std::plus());
      }
    });
    return total;
  }

  const T* x;
  int64_t channels, inner, length, sample_rows, rows, channel_size;
};

// The factors of affine_channels that normalize, with 1 / stddev in the place of k3.
template <class T>
Array normalizing_factors(const ChannelNorm& norm) {
  const int64_t channels = norm.mean.numel();
  Array factors({4 * channels}, dtype_of<T>);
  T *center = factors.data<T>(), *gain = center + channels, *shift = gain + channels,
    *inverse = shift + channels;
  const T *variance = norm.variance.data<T>(), *residual = norm.residual.data<T>();
  const T *weight = norm.weight.data<T>(), *bias = norm.bias.data<T>();
  std::copy_n(norm.mean.data<T>(), channels, center);
  for (int64_t c = 0; c < channels; ++c) {
    const double scale = 1 / std::sqrt(variance[c] + norm.eps);
    inverse[c] = static_cast<T>(scale);
    gain[c] = static_cast<T>(weight != nullptr ? scale * weight[c] : scale);
    shift[c] = (bias != nullptr ? bias[c] : 0) - (residual != nullptr ? residual[c] * gain[c] : 0);
  }
  return factors;
}

// The mean of a few elements of each channel. Steps of the golden ratio fall in with no period of an image.
template <class T>
void estimate_means(T* means, const Array& x) {
  const int64_t channels = x.shape()[1], inner = x.shape()[2], count = x.shape()[0] * inner;
  const auto step = static_cast<int64_t>(static_cast<double>(count) / std::numbers::phi) | 1;
  std::fill_n(means, channels, T{});
  for (int64_t sample = 1; sample <= tuning::batch_norm_samples; ++sample) {
    const int64_t i = sample * step % count;
    const T* first = x.data<T>() + i / inner * channels * inner + i % inner;
    for (int64_t c = 0; c < channels; ++c) means[c] += first[c * inner] / tuning::batch_norm_samples;
  }
}

// Improves on the means that `norm` holds, in one pass. Returns whether those were so near that the mean of
// the squares less the square of the mean kept its digits.
template <class T>
bool refine_moments(const ChannelNorm& norm, const Array& x) {
  constexpr double most_squared_deviations = 4;  // from the estimate to the mean, which costs two bits
  const ChannelRows<T> rows(x);
  T *mean = norm.mean.data<T>(), *residual = norm.residual.data<T>(), *variance = norm.variance.data<T>();
  const Array sums = rows.sums(mean, element_work(NormActivation::none),
                               [](int64_t, int64_t) -> const T* { return nullptr; });
  const double *sum = sums.data<double>(), *squares = sum + rows.channels;
  const double share = 1 / static_cast<double>(rows.channel_size);
  int too_far = 0;
  for (int64_t c = 0; c < rows.channels; ++c) {
    const double estimate = mean[c], offset = sum[c] * share, centered = squares[c] * share - offset * offset;
    too_far |= offset * offset <= most_squared_deviations * centered ? 0 : 1;
    mean[c] = static_cast<T>(estimate + offset);
    residual[c] = static_cast<T>(estimate - mean[c] + offset);
    variance[c] = static_cast<T>(std::max(centered, 0.0));
  }
  return too_far == 0;
}

template <class T>
void channels_gradient(const ChannelNorm& norm, T* dx, T* d_weight, T* d_bias, const T* dy, const Array& x) {
  ChannelRows<T> rows(x);
  const int64_t channels = rows.channels;
  const Array factors = normalizing_factors<T>(norm);
  T* k = factors.data<T>();
  // An activation's input is computed again, and the gradient before the activation waits in dx.
  const bool activates = norm.activation != NormActivation::none;
  const T* g = activates ? dx : dy;
  const Array sums = rows.sums(k, element_work(norm.activation), [&](int64_t begin, int64_t end) {
    if (activates) rows.affine(norm.activation, dx, dy, k, begin, end);
    return g + begin * rows.length;
  });

  const T* residual = norm.residual.data<T>();
  const double share = 1 / static_cast<double>(rows.channel_size);
  for (int64_t c = 0; c < channels; ++c) {
    const double gain = k[channels + c], inverse = k[3 * channels + c],
                 rest = residual != nullptr ? residual[c] : 0;
    const double sum = sums.data<double>()[c],
                 projection = (sums.data<double>()[channels + c] - rest * sum) * inverse;
    d_bias[c] = static_cast<T>(sum);
    d_weight[c] = static_cast<T>(projection);
    if (residual == nullptr) {
      k[c] = k[2 * channels + c] = 0;
    } else {
      const double per_deviation = -gain * inverse * projection * share;
      k[channels + c] = static_cast<T>(per_deviation);
      k[2 * channels + c] = static_cast<T>(-gain * sum * share - rest * per_deviation);
      k[3 * channels + c] = static_cast<T>(gain);
    }
  }
  if (dx == nullptr) return;
  if (residual == nullptr) rows.x = std::exchange(g, nullptr);  // x plays no part, even where it is NaN
  rows.affine(NormActivation::none, dx, g, k);
}

}  // namespace

void channel_moments(const ChannelNorm& norm, const Array& x) {
  with_real_type(x.dtype(), [&]<class T>(T) {
    estimate_means(norm.mean.data<T>(), x);
    if (!refine_moments<T>(norm, x)) refine_moments<T>(norm, x);
  });
}

void normalize_channels(const ChannelNorm& norm, const Array& y, const Array& x) {
  with_real_type(x.dtype(), [&]<class T>(T) {
    ChannelRows<T>(x).affine(norm.activation, y.data<T>(), nullptr,
                             normalizing_factors<T>(norm).template data<T>());
  });
}

void normalize_channels_gradient(const ChannelNorm& norm, const Array& dx, const Array& d_weight,
                                 const Array& d_bias, const Array& dy, const Array& x) {
  with_real_type(x.dtype(), [&]<class T>(T) {
    channels_gradient<T>(norm, dx.data<T>(), d_weight.data<T>(), d_bias.data<T>(), dy.data<T>(), x);
  });
}

}  // namespace gradus::kernel
#endif
