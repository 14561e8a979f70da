// Batch normalization's kernels.
// On [outer, channels, inner] contiguous arrays, which covers both image layouts. The others have one element
// for each channel and are contiguous.
#pragma once

#include <gradus/lib/core/array.hpp>

namespace gradus {

/// What batch normalization can apply to its result in the same passes over memory.
enum class NormActivation : std::uint8_t { none, relu, silu };

namespace kernel {

struct ChannelNorm {
  Array mean, variance;
  Array residual;      ///< What rounding took from the mean. Defined only if the moments are x's own.
  Array weight, bias;  ///< May be undefined.
  double eps;
  NormActivation activation;
};

/// Fills in each channel's mean, residual and biased variance. `x` is not empty.
void channel_moments(const ChannelNorm& norm, const Array& x);

void normalize_channels(const ChannelNorm& norm, const Array& y, const Array& x);
/// `dx` may be `dy`, or undefined if there is no activation.
void normalize_channels_gradient(const ChannelNorm& norm, const Array& dx, const Array& d_weight,
                                 const Array& d_bias, const Array& dy, const Array& x);

}  // namespace kernel
}  // namespace gradus
