// Direct convolution, for any window and groups: the tile reads the patches of the images through offsets.
#pragma once

#include <gradus/lib/kernels/conv/patches.hpp>
#include <gradus/lib/kernels/matmul/tile.hpp>

#include <bit>

namespace gradus::kernel {

/// out[pixel] = the sum over taps and channels of the input's patch times `filters` [groups, taps down, taps
/// across, in, out], which may have any strides. `out` may be every n-th pixel of images.
template <class T>
void correlate(const Array& out, const Array& input, const Taps& down, const Taps& across,
               const Array& filters, const Epilogue<T>& epilogue);

/// The gradients of the weight [out, C / groups, kh, kw] and, unless `d_bias` is undefined, of the bias.
template <class T>
void correlate_for_weight(const Array& d_weight, const Array& d_bias, const Array& x, const Array& dy,
                          const Taps& down, const Taps& across);

/// Into how many ranges of the batch the sum for a gradient of that many weights is cut.
inline int64_t gradient_ranges(int64_t pixels, int64_t weights) {
  const int64_t wanted =
      std::min(pixels / tuning::gradient_range_pixels, tuning::gradient_sums_elements / weights);
  return static_cast<int64_t>(
      std::bit_floor<std::uint64_t>(std::clamp<int64_t>(wanted, 1, tuning::gradient_most_ranges)));
}

/// Into how many parts to cut each of `count` equal jobs, for `threads` threads to get even shares.
inline int64_t parts_of_each(int64_t count, int64_t threads) {
  int64_t parts = 1;
  while (ceil_div(count * parts, threads) * threads * 8 > count * parts * 9) ++parts;  // even to an eighth
  return parts;
}

}  // namespace gradus::kernel
