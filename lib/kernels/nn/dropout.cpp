// Dropout with a mask that is hashed from the generator, not stored.
#include <gradus/lib/kernels/nn/dropout.hpp>

#include <gradus/lib/runtime/parallel.hpp>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/lib/kernels/nn/dropout.cpp>
#include <hwy/foreach_target.h>

#include <gradus/lib/kernels/simd/kernel.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

// Expands one 64-bit draw to a block's mask with a 32-bit hash (MurmurHash3's finalizer), which vectorizes.
template <class T>
void drop_block(T* out, const T* in, int count, std::uint64_t draw, std::uint32_t threshold, T scale) {
  auto counter = static_cast<std::uint32_t>(draw);
  const auto key = static_cast<std::uint32_t>(draw >> 32U);
  for (int i = 0; i < count; ++i, counter += 0x9e3779b9U) {
    std::uint32_t bits = (counter ^ (counter >> 16U) ^ key) * 0x85ebca6bU;
    bits = (bits ^ (bits >> 13U)) * 0xc2b2ae35U;
    out[i] = in[i] * (bits >= threshold ? scale : T{0});
  }
}

GRADUS_EXPORT_REAL(drop_block)

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::kernel {

HWY_EXPORT(drop_block_versions);

void dropout(const Array& out, const Array& in, double p, const Generator& generator) {
  const auto threshold = static_cast<std::uint32_t>(std::min(p * 0x1p32, 0x1p32 - 1));
  with_real_type(out.dtype(), [&]<class T>(T) {
    const auto drop = GRADUS_DISPATCH_REAL(drop_block, T);
    const auto scale = static_cast<T>(p < 1 ? 1 / (1 - p) : 0);
    parallel_ranges(ceil_div(out.numel(), dropout_block), 3 * dropout_block, [&](int64_t begin, int64_t end) {
      for (int64_t block = begin; block < end; ++block) {
        const int64_t first = block * dropout_block;
        const auto count = static_cast<int>(std::min(dropout_block, out.numel() - first));
        drop(out.data<T>() + first, in.data<T>() + first, count, generator.peek(block), threshold, scale);
      }
    });
  });
}

}  // namespace gradus::kernel
#endif
