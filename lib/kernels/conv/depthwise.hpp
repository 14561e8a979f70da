// The kernels of depthwise convolution.
#pragma once

#include <gradus/lib/kernels/matmul/tile.hpp>

// A convolution with one filter for each channel has no sum over channels to give the tile, so its vectors
// run across the channels instead.
namespace gradus::kernel {

/// Tap t of pixel p starts at data[pixels[p] + taps[t]].
template <class T>
struct ChannelPatches {
  const T* data;
  std::span<const int64_t> pixels, taps;
  int64_t channels;
};

/// Writes pixel p at out[places[p]]. `filters` is [taps, channels].
template <class T>
void depthwise(T* out, const int64_t* places, const ChannelPatches<T>& x, const T* filters,
               const Epilogue<T>& epilogue);

/// Writes or adds tap t of the filters' gradient at d_filters[places[t]], from `dy` [pixels, channels].
template <class T>
void depthwise_for_weight(T* d_filters, const int64_t* places, const ChannelPatches<T>& x,
                          const Matrix<T>& dy, bool accumulate);

}  // namespace gradus::kernel
