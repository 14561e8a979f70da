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
                   std::span<const int64_t> inner, const T* factors, int64_t channels,
                   const Epilogue<T>& epilogue) {
  constexpr int together = 4;  // independent sums, which also share each load of a factor
  const int64_t last = std::ssize(outer) - 1;
  for (int64_t first = 0; first <= last; first += together) {
    std::array<const T*, together> from{};
    for (int i = 0; i < together; ++i) from[i] = data + outer[std::min(first + i, last)];
    for_lanes<T>(channels, [&](auto at) {
      Vec<T> sums[together];
      for (std::size_t j = 0; j < inner.size(); ++j) {
        const Vec<T> factor = at.load(factors + j * channels);
#pragma GCC unroll 4
        for (int i = 0; i < together; ++i) sums[i] = fma(at.load(from[i] + inner[j]), factor, sums[i]);
      }
      const Vec<T> bias = epilogue.bias != nullptr ? at.load(epilogue.bias) : Vec<T>();
#pragma GCC unroll 4
      for (int i = 0; i < together; ++i) {
        if (first + i > last) break;
        T* to = out + (places != nullptr ? places[first + i] : (first + i) * channels);
        at.store(to, sums[i] + (epilogue.accumulate ? at.load(to) : bias));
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
                                         epilogue);
  if (epilogue.activation == Activation::none) return;
  for (std::size_t p = 0; p < x.pixels.size(); ++p) {
    apply_epilogue<T>({out + places[p], 1, x.channels}, nullptr, epilogue.activation);
  }
}

template <class T>
void depthwise_for_weight(T* d_filters, const ChannelPatches<T>& x, const T* dy) {
  GRADUS_DISPATCH_REAL(weigh_patches, T)(d_filters, nullptr, x.data, x.taps, x.pixels, dy, x.channels,
                                         {.accumulate = true});
}

template void depthwise(float*, const int64_t*, const ChannelPatches<float>&, const float*,
                        const Epilogue<float>&);
template void depthwise(double*, const int64_t*, const ChannelPatches<double>&, const double*,
                        const Epilogue<double>&);
template void depthwise_for_weight(float*, const ChannelPatches<float>&, const float*);
template void depthwise_for_weight(double*, const ChannelPatches<double>&, const double*);

}  // namespace gradus::kernel
#endif
