// Depthwise convolution: sums over taps, with vectors across the channels.
#include <gradus/lib/kernels/conv/depthwise.hpp>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/lib/kernels/conv/depthwise.cpp>
#include <hwy/foreach_target.h>

#include <gradus/lib/kernels/simd/kernel.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

// out[i] = start[i] + the sum over j of data[outer[i] + inner[j]] * factors[j], each a row of channels. Both
// kernels are this, with pixels and taps in either role.
template <class T>
void weigh_patches(T* out, const int64_t* places, const T* data, std::span<const int64_t> outer,
                   std::span<const int64_t> inner, const T* factors, int64_t factor_stride, int64_t channels,
                   const Epilogue<T>& epilogue) {
  constexpr int together =
      9;  // independent sums that share each load of a factor: the taps of a 3 x 3 filter
  const int64_t last = std::ssize(outer) - 1;
  for (int64_t first = 0; first <= last; first += together) {
    std::array<const T*, together> from{};
    for (int i = 0; i < together; ++i) from[i] = data + outer[std::min(first + i, last)];
    for_lanes<T>(channels, [&](auto at) {
      hn::Vec<Tag<T>> sums[together];  // an array of Vec would be cleared in memory, not in registers
#pragma GCC unroll 9
      for (auto& sum : sums) sum = Vec<T>().raw;
      for (std::size_t j = 0; j < inner.size(); ++j) {
        const Vec<T> factor = at.load(factors + j * factor_stride);
#pragma GCC unroll 9
        for (int i = 0; i < together; ++i) sums[i] = fma(at.load(from[i] + inner[j]), factor, sums[i]).raw;
      }
      const Vec<T> bias = epilogue.bias != nullptr ? at.load(epilogue.bias) : Vec<T>();
#pragma GCC unroll 9
      for (int i = 0; i < together; ++i) {
        if (first + i > last) break;
        T* to = out + places[first + i];
        at.store(to, (epilogue.accumulate ? at.load(to) : bias) + sums[i]);
      }
    });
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
