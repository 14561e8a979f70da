#include <gradus/lib/kernels/nn/dropout.hpp>
#include <gradus/lib/kernels/simd/target.hpp>
#include <gradus/lib/runtime/parallel.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE <gradus/lib/kernels/nn/dropout.cpp>
#include <hwy/foreach_target.h>
#include <gradus/lib/kernels/simd/kernel.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

/// Stretches one 64-bit draw over a block with a 32-bit hash (MurmurHash3's finalizer), which vectorizes.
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

void drop_blocks(const Array& out, const Array& in, double p, const Generator& generator, int64_t begin,
                 int64_t end) {
  const auto threshold = static_cast<std::uint32_t>(std::min(p * 0x1p32, 0x1p32 - 1));
  const double scale = p < 1 ? 1 / (1 - p) : 0;
  for (int64_t block = begin; block < end; ++block) {
    const int64_t first = block * dropout_block;
    const auto count = static_cast<int>(std::min(dropout_block, out.numel() - first));
    const std::uint64_t draw = generator.peek(block);
    if (out.dtype() == DType::f32) {
      drop_block<float>(out.data<float>() + first, in.data<float>() + first, count, draw, threshold, scale);
    } else {
      drop_block<double>(out.data<double>() + first, in.data<double>() + first, count, draw, threshold,
                         scale);
    }
  }
}

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::kernel {

HWY_EXPORT(drop_blocks);

void dropout(const Array& out, const Array& in, double p, const Generator& generator) {
  const auto drop = GRADUS_DISPATCH(drop_blocks);
  parallel_ranges(ceil_div(out.numel(), dropout_block), 3 * dropout_block,
                  [&](int64_t begin, int64_t end) { drop(out, in, p, generator, begin, end); });
}

}  // namespace gradus::kernel
#endif
