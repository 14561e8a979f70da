// Batch normalization's kernels.
// On [outer, channels, inner] contiguous arrays, which covers both image layouts. The others have one element
// for each channel and are contiguous; `weight` and `bias` may be undefined.
#pragma once

#include <gradus/lib/core/array.hpp>

namespace gradus::kernel {

/// Each channel's mean and biased variance.
void channel_moments(const Array& mean, const Array& variance, const Array& x);

struct ChannelNorm {
  Array mean, variance, weight;
  double eps;
  bool from_batch;  ///< The moments are x's own, so its gradient flows through them.
};

void normalize_channels(const ChannelNorm& norm, const Array& y, const Array& x, const Array& bias);
/// `dx` may be undefined.
void normalize_channels_gradient(const ChannelNorm& norm, const Array& dx, const Array& d_weight,
                                 const Array& d_bias, const Array& dy, const Array& x);

}  // namespace gradus::kernel
