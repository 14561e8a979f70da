// Depthwise convolution: sums over taps, with vectors across the channels.
#include <gradus/lib/kernels/conv/depthwise.hpp>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/lib/kernels/conv/depthwise.cpp>
#include <hwy/foreach_target.h>

#include <gradus/lib/kernels/simd/kernel.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

// Independent sums that share each load of a factor: the taps of a 3 x 3 filter.
constexpr int together = 9;
template <class T>
using Pointers = std::array<T*, together>;

// One vector of channels. Not inlined, so that its loop has all the registers.
template <class T, class At>
HWY_NOINLINE void weigh_vector(At at, const Pointers<T>& to, const Pointers<const T>& sources,
                               std::span<const int64_t> inner, const T* factor, int64_t factor_stride,
                               const Epilogue<T>& epilogue) {
  hn::Vec<Tag<T>> sums[together];  // an array of Vec would be cleared in memory, not in registers
  Pointers<const T> from;
  const Vec<T> bias = epilogue.bias != nullptr ? at.load(epilogue.bias) : Vec<T>();
#pragma GCC unroll 9
  for (int i = 0; i < together; ++i) {
    sums[i] = bias.raw;
    from[i] = sources[i] + at.offset;
  }
  At first = at;
  first.offset = 0;
  factor += at.offset;
  for (const int64_t offset : inner) {
    const Vec<T> weight = first.load(factor);
    factor += factor_stride;
#pragma GCC unroll 9
    for (int i = 0; i < together; ++i) sums[i] = fma(first.load(from[i] + offset), weight, sums[i]).raw;
  }
  if (epilogue.accumulate) {
#pragma GCC unroll 9
    for (int i = 0; i < together; ++i) sums[i] = (at.load(to[i]) + sums[i]).raw;
  }
#pragma GCC unroll 9
  for (int i = 0; i < together; ++i) at.store(to[i], sums[i]);
}

// out[places[i]] = the sum over j of data[outer[i] + inner[j]] * factors[j], each a row of channels. Both
// kernels are this, with pixels and taps in either role. A last, short group repeats its last member.
template <class T>
void weigh_patches(T* out, const int64_t* places, const T* data, std::span<const int64_t> outer,
                   std::span<const int64_t> inner, const T* factors, int64_t factor_stride, int64_t channels,
                   const Epilogue<T>& epilogue) {
  for (int64_t first = 0; first < std::ssize(outer); first += together) {
    Pointers<T> to;
    Pointers<const T> from;
    for (int i = 0; i < together; ++i) {
      const int64_t member = std::min<int64_t>(first + i, std::ssize(outer) - 1);
      to[i] = out + places[member];
      from[i] = data + outer[member];
    }
    for_lanes<T>(channels,
                 [&](auto at) { weigh_vector<T>(at, to, from, inner, factors, factor_stride, epilogue); });
  }
}

GRADUS_EXPORT_REAL(weigh_patches)

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::kernel {

HWY_EXPORT(weigh_patches_versions);

template <class T>
void depthwise(T* out, const int64_t* places, const ChannelPatches<T>& x, const T* filters,
               const Epilogue<T>& epilogue) {
  GRADUS_DISPATCH_REAL(weigh_patches, T)(out, places, x.data, x.pixels, x.taps, filters, x.channels,
                                         x.channels, epilogue);
  if (epilogue.activation == Activation::none) return;
  for (std::size_t p = 0; p < x.pixels.size(); ++p) {
    apply_epilogue<T>({out + places[p], 1, x.channels}, nullptr, epilogue.activation);
  }
}

template <class T>
void depthwise_for_weight(T* d_filters, const int64_t* places, const ChannelPatches<T>& x,
                          const Matrix<T>& dy, bool accumulate) {
  GRADUS_DISPATCH_REAL(weigh_patches, T)(d_filters, places, x.data, x.taps, x.pixels, dy.data, dy.row_stride,
                                         x.channels, {.accumulate = accumulate});
}

template decltype(depthwise<float>) depthwise;
template decltype(depthwise<double>) depthwise;
template decltype(depthwise_for_weight<float>) depthwise_for_weight;
template decltype(depthwise_for_weight<double>) depthwise_for_weight;

}  // namespace gradus::kernel
#endif
