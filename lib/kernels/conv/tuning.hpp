// The block sizes and thresholds of convolution and pooling. They were measured on Zen 3 (AVX2).
#pragma once

#include <cstdint>

namespace gradus::tuning {

/// Elements of input in a chunk of patches, which shares the L2 cache with the filters; and the least and
/// most output pixels in one. Fewer would copy more border than image, and more would gain nothing.
inline constexpr std::int64_t chunk_elements = 32768, chunk_least_pixels = 48, chunk_most_pixels = 384;
/// Channels that a depthwise convolution takes at once, so that a chunk of its least size stays in cache.
inline constexpr std::int64_t depthwise_channels = 256;
/// A weight's gradient is summed in ranges of the batch. Each has at least this many pixels, which makes
/// adding up the ranges 2% of the work; their sums take at most this many elements; and they are no more than
/// a large machine has cores.
inline constexpr std::int64_t gradient_range_pixels = 512, gradient_sums_elements = 1 << 20,
                              gradient_most_ranges = 64;
/// Pixels that such a sum takes in one go, which keeps that of a long signal accurate. A chunk of several
/// rows must fit.
inline constexpr std::int64_t gradient_terms = 1024;
static_assert(gradient_terms >= 2 * chunk_most_pixels);

/// Winograd's blocks that are multiplied at once, and the input channels times the width of a panel. Together
/// the transformed filters and the sums then fill the L2 cache.
inline constexpr std::int64_t winograd_blocks = 96, winograd_filter_elements = 2048;
/// Input channels in one product at least, which keeps the micro-kernel's set-up to a tenth of its time.
inline constexpr std::int64_t winograd_least_depth = 64;
/// Blocks that a weight's gradient sums over at once, and the input channels in one piece of it.
inline constexpr std::int64_t winograd_gradient_blocks = 128, winograd_gradient_channels = 192;
/// What transforming one element of a filter and of an image costs, in the tile's multiply-adds.
inline constexpr double winograd_filter_cost = 8, winograd_image_cost = 10;
/// The share of the direct method's estimated cost below which Winograd's is taken.
inline constexpr double winograd_margin = 0.85;

/// Bytes of each channel of a signal that max pooling holds in the L1 cache, and how many channels.
inline constexpr std::int64_t pooling_segment_bytes = 1024, pooling_channels = 16;

}  // namespace gradus::tuning
