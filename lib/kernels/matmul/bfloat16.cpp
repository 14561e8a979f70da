// The setting and the processor's support for bfloat16, and the rounding itself.
#include <gradus/lib/kernels/matmul/bfloat16.hpp>

#include <gradus/lib/kernels/matmul/precision.hpp>

#include <atomic>
#include <cstdlib>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/lib/kernels/matmul/bfloat16.cpp>
#include <hwy/foreach_target.h>

#include <gradus/lib/kernels/matmul/bfloat16_dot.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {
namespace {

// The upper half of each lane is the bfloat16. Adding just under a half, and the last bit that is kept, sends
// ties to even. A NaN is made quiet instead, or the carry could turn it into a number.
HWY_INLINE hn::Vec<WordTag> round_to_upper_half(Vec<float> x) {
  const WordTag words;
  const auto bits = hn::BitCast(words, x.raw);
  const auto last_kept = hn::And(hn::ShiftRight<16>(bits), hn::Set(words, 1));
  const auto rounded = hn::Add(hn::Add(bits, hn::Set(words, 0x7FFF)), last_kept);
  return hn::IfThenElse(hn::RebindMask(words, hn::IsNaN(x.raw)), hn::Or(bits, hn::Set(words, 0x40'0000)),
                        rounded);
}

HWY_INLINE Vec<float> pair_up(Vec<float> first, Vec<float> second) {
  const auto low = hn::ShiftRight<16>(round_to_upper_half(first));
  return hn::BitCast(Tag<float>(), hn::Or(low, upper_half(round_to_upper_half(second))));
}

// From a row to the one to prefetch. Rounding has little arithmetic to hide a miss behind.
int64_t rows_ahead(const Matrix<float>& m) {
  return ceil_div(tuning::rounding_prefetch_elements, std::max<int64_t>(m.cols, 1)) * m.row_stride;
}

}  // namespace

// Both have dense rows, along which the pairs lie.
void pair_within_rows(const Matrix<float> to, const Matrix<float> from) {
  constexpr int64_t count = lanes<float>;
  const int64_t full = from.cols / (2 * count) * count, rest = from.cols - 2 * full;
  const int64_t ahead = rows_ahead(from);
  const auto pairs = [](Vec<float> low, Vec<float> high) {
    return pair_up(even_lanes(low, high), odd_lanes(low, high));
  };
  for (int64_t row = 0; row < to.rows; ++row) {
    const float* source = from.at(row);
    float* target = to.at(row);
    for (int64_t i = 0; i < full; i += count) {
      __builtin_prefetch(source + ahead + 2 * i);
      __builtin_prefetch(source + ahead + 2 * i + count);
      store(target + i, pairs(load(source + 2 * i), load(source + 2 * i + count)));
    }
    if (rest == 0) continue;
    const Partial<float> low{2 * full, std::min(rest, count)}, high{2 * full + low.count, rest - low.count};
    Partial<float>{full, to.cols - full}.store(target, pairs(low.load(source), high.load(source)));
  }
}

// Both have dense rows, and two of `from` make one of `to`.
void pair_across_rows(const Matrix<float> to, const Matrix<float> from) {
  const int64_t ahead = rows_ahead(from);
  for (int64_t row = 0; row < to.rows; ++row) {
    const float *first = from.at(2 * row),
                *second = 2 * row + 1 < from.rows ? first + from.row_stride : nullptr;
    for_lanes<float>(to.cols, [&, target = to.at(row)](auto at) {
      __builtin_prefetch(first + ahead + at.offset, 0, 2);
      __builtin_prefetch(first + ahead + from.row_stride + at.offset, 0, 2);
      at.store(target, pair_up(at.load(first), second != nullptr ? at.load(second) : Vec<float>()));
    });
  }
}

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus {
namespace {
std::atomic<Precision> matmul_precision = Precision::highest;
}

void set_float32_matmul_precision(Precision precision) { matmul_precision = precision; }

Precision get_float32_matmul_precision() { return matmul_precision; }

namespace kernel {

HWY_EXPORT(pair_within_rows);
HWY_EXPORT(pair_across_rows);
HWY_EXPORT(has_native_pairs);

namespace {

Matrix<float> dense_matrix(float* data, int64_t rows, int64_t cols, bool by_rows) {
  return by_rows ? Matrix<float>{data, rows, cols} : Matrix<float>{data, cols, rows}.t();
}

// A pair may straddle two segments, so they are put side by side first, in the order in which they lie.
void gather_and_pack_pairs(const Matrix<float>& to, const LeftFactor<float>& from) {
  const pool::Scratch<float> space(to.rows * from.total_depth());
  const Matrix<float> gathered = dense_matrix(space.data(), to.rows, from.total_depth(), from.step == 1);
  gather(gathered, from);
  pack_pairs(to, gathered);
}

}  // namespace

Bfloat16Support bfloat16_support() {
  return cached([] {
    const char* variable = std::getenv("GRADUS_BFLOAT16");
    const std::string_view wanted = variable != nullptr ? variable : "";
    if (wanted == "emulate") return Bfloat16Support::emulated;
    if (!wanted.empty()) fail("GRADUS_BFLOAT16 is '", wanted, "', but can only be emulate");
    return GRADUS_DISPATCH(has_native_pairs)() ? Bfloat16Support::native : Bfloat16Support::none;
  });
}

// Pairs are made along whichever way `from` is dense. If `to` lies the other way, they are then transposed,
// which is half the work of transposing first.
void pack_pairs(const Matrix<float>& to, const Matrix<float>& from) {
  const bool by_rows = from.col_stride == 1;
  if (!by_rows && from.row_stride != 1) return gather_and_pack_pairs(to, LeftFactor<float>::of(from));
  const bool is_direct = (by_rows ? to.col_stride : to.row_stride) == 1;
  const pool::Scratch<float> space(is_direct ? 0 : to.rows * to.cols);
  const Matrix<float> pairs = is_direct ? to : dense_matrix(space.data(), to.rows, to.cols, by_rows);
  by_rows ? GRADUS_DISPATCH(pair_within_rows)(pairs, from)
          : GRADUS_DISPATCH(pair_across_rows)(pairs.t(), from.t());
  if (!is_direct) copy_matrix(to, pairs);
}

void pack_left_pairs(const Matrix<float>& to, const LeftFactor<float>& from) {
  from.is_matrix() ? pack_pairs(to, from.first_segment(to.rows)) : gather_and_pack_pairs(to, from);
}

}  // namespace kernel
}  // namespace gradus
#endif
