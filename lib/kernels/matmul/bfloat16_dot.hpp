// The one instruction that Highway lacks, AVX512-BF16's vdpbf16ps, and its emulation.
// Included once for each target, as kernel.hpp is.
#if defined(GRADUS_BFLOAT16_DOT) == defined(HWY_TARGET_TOGGLE)
#ifdef GRADUS_BFLOAT16_DOT
#undef GRADUS_BFLOAT16_DOT
#else
#define GRADUS_BFLOAT16_DOT
#endif

#include <gradus/lib/kernels/simd/kernel.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

using WordTag = hn::RebindToUnsigned<Tag<float>>;

HWY_INLINE hn::Vec<WordTag> upper_half(hn::Vec<WordTag> x) {
  return hn::And(x, hn::Set(WordTag(), 0xFFFF'0000));
}

/// Each lane of `a` and `b` holds two bfloat16. As in the instruction, the upper ones' product is added
/// first, and each addition is rounded. Unlike it, this doesn't flush denormal numbers to zero.
struct EmulatedPairs {
  static HWY_INLINE Vec<float> upper(Vec<float> x) {
    return hn::BitCast(Tag<float>(), upper_half(hn::BitCast(WordTag(), x.raw)));
  }
  static HWY_INLINE Vec<float> lower(Vec<float> x) {
    return hn::BitCast(Tag<float>(), hn::ShiftLeft<16>(hn::BitCast(WordTag(), x.raw)));
  }
  static HWY_INLINE Vec<float> multiply_add(Vec<float> a, Vec<float> b, Vec<float> sum) {
    return fma(lower(a), lower(b), fma(upper(a), upper(b), sum));
  }
};

#if HWY_TARGET == HWY_AVX3
inline bool has_native_pairs() { return __builtin_cpu_supports("avx512bf16"); }

struct NativePairs {
  /// The intrinsic could not be inlined into kernels that must also run on processors without it.
  static HWY_INLINE Vec<float> multiply_add(Vec<float> a, Vec<float> b, Vec<float> sum) {
    __m512 total = sum.raw.raw;
    asm("vdpbf16ps %2, %1, %0" : "+v"(total) : "v"(a.raw.raw), "v"(b.raw.raw));
    return hn::Vec<Tag<float>>{total};
  }
};
#else
inline bool has_native_pairs() { return false; }

using NativePairs = EmulatedPairs;  // never chosen
#endif

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
