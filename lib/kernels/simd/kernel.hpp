// Vectors that read like numbers, and the loop over them. Included once for each target (see target.hpp), and
// compiled into gradus::kernel::HWY_NAMESPACE.
#if defined(GRADUS_SIMD_KERNEL) == defined(HWY_TARGET_TOGGLE)
#ifdef GRADUS_SIMD_KERNEL
#undef GRADUS_SIMD_KERNEL
#else
#define GRADUS_SIMD_KERNEL
#endif

#include <gradus/lib/core/dtype.hpp>

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <limits>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using std::int64_t;

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
inline constexpr int64_t lanes = HWY_LANES(T);
template <class T>
inline constexpr T infinity = std::numeric_limits<T>::infinity();

template <class T>
struct Mask {
  hn::Mask<Tag<T>> raw;

  HWY_INLINE Mask operator&(Mask other) const { return {hn::And(raw, other.raw)}; }
  HWY_INLINE Mask operator|(Mask other) const { return {hn::Or(raw, other.raw)}; }
  HWY_INLINE Mask operator!() const { return {hn::Not(raw)}; }
  [[nodiscard]] HWY_INLINE bool all() const { return hn::AllTrue(Tag<T>(), raw); }
  [[nodiscard]] HWY_INLINE bool any() const { return !hn::AllFalse(Tag<T>(), raw); }
};

/// A register of floats or doubles. A plain number stands for that number in every lane.
template <class T>
struct Vec {
  using Lane = T;
  hn::Vec<Tag<T>> raw;

  HWY_INLINE Vec() : raw(hn::Zero(Tag<T>())) {}
  HWY_INLINE Vec(hn::Vec<Tag<T>> value) : raw(value) {}
  template <Number N>
  HWY_INLINE Vec(N value) : raw(hn::Set(Tag<T>(), static_cast<T>(value))) {}

  HWY_INLINE Vec operator-() const { return hn::Neg(raw); }
  HWY_INLINE Vec operator+(Vec other) const { return hn::Add(raw, other.raw); }
  HWY_INLINE Vec operator-(Vec other) const { return hn::Sub(raw, other.raw); }
  HWY_INLINE Vec operator*(Vec other) const { return hn::Mul(raw, other.raw); }
  HWY_INLINE Vec operator/(Vec other) const { return hn::Div(raw, other.raw); }
  HWY_INLINE Vec& operator+=(Vec other) { return *this = *this + other; }
  HWY_INLINE Vec& operator-=(Vec other) { return *this = *this - other; }
  HWY_INLINE Vec& operator*=(Vec other) { return *this = *this * other; }
  HWY_INLINE Mask<T> operator<(Vec other) const { return {hn::Lt(raw, other.raw)}; }
  HWY_INLINE Mask<T> operator<=(Vec other) const { return {hn::Le(raw, other.raw)}; }
  HWY_INLINE Mask<T> operator>(Vec other) const { return other < *this; }
  HWY_INLINE Mask<T> operator>=(Vec other) const { return other <= *this; }
};

/// A Vec<T> argument that takes no part in deducing T, so that a number converts.
template <class T>
using AsVec = std::type_identity_t<Vec<T>>;

// clang-format off
template <Number N, class T> HWY_INLINE Vec<T> operator+(N a, Vec<T> b) { return Vec<T>(a) + b; }
template <Number N, class T> HWY_INLINE Vec<T> operator-(N a, Vec<T> b) { return Vec<T>(a) - b; }
template <Number N, class T> HWY_INLINE Vec<T> operator*(N a, Vec<T> b) { return Vec<T>(a) * b; }
template <Number N, class T> HWY_INLINE Vec<T> operator/(N a, Vec<T> b) { return Vec<T>(a) / b; }

/// a b + c, rounded once where the processor can.
template <class T> HWY_INLINE Vec<T> fma(AsVec<T> a, Vec<T> b, AsVec<T> c) { return hn::MulAdd(a.raw, b.raw, c.raw); }
template <class T> HWY_INLINE Vec<T> select(Mask<T> m, AsVec<T> a, AsVec<T> b) { return hn::IfThenElse(m.raw, a.raw, b.raw); }
template <class T> HWY_INLINE Mask<T> equal(Vec<T> a, AsVec<T> b) { return {hn::Eq(a.raw, b.raw)}; }
template <class T> HWY_INLINE Mask<T> is_nan(Vec<T> x) { return !equal(x, x); }
template <class T> HWY_INLINE Vec<T> abs(Vec<T> x) { return hn::Abs(x.raw); }
template <class T> HWY_INLINE Vec<T> sqrt(Vec<T> x) { return hn::Sqrt(x.raw); }
template <class T> HWY_INLINE Vec<T> copysign(AsVec<T> magnitude, Vec<T> sign) { return hn::CopySign(magnitude.raw, sign.raw); }
/// 1, -1, or 0 for zero and NaN.
template <class T> HWY_INLINE Vec<T> sign(Vec<T> x) { return select(x > 0, 1, select(x < 0, -1, 0)); }
/// at_least and at_most propagate a NaN in x; maximum and minimum, one in either argument.
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2  // x86 returns the second operand if either is NaN
template <class T> HWY_INLINE Vec<T> at_least(Vec<T> x, AsVec<T> bound) { return hn::Max(bound.raw, x.raw); }
template <class T> HWY_INLINE Vec<T> at_most(Vec<T> x, AsVec<T> bound) { return hn::Min(bound.raw, x.raw); }
#else
template <class T> HWY_INLINE Vec<T> at_least(Vec<T> x, AsVec<T> bound) { return select(x < bound, bound, x); }
template <class T> HWY_INLINE Vec<T> at_most(Vec<T> x, AsVec<T> bound) { return select(x > bound, bound, x); }
#endif
template <class T> HWY_INLINE Vec<T> maximum(Vec<T> a, AsVec<T> b) { return select((a < b) | is_nan(b), b, a); }
template <class T> HWY_INLINE Vec<T> minimum(Vec<T> a, AsVec<T> b) { return select((a > b) | is_nan(b), b, a); }
template <class T> HWY_INLINE T sum_of_lanes(Vec<T> x) { return hn::GetLane(hn::SumOfLanes(Tag<T>(), x.raw)); }
/// Of lanes that hold no NaN.
template <class T> HWY_INLINE T max_of_lanes(Vec<T> x) { return hn::GetLane(hn::MaxOfLanes(Tag<T>(), x.raw)); }

/// Every other lane of `low` and then of `high`.
#if HWY_TARGET != HWY_SCALAR
template <class T> HWY_INLINE Vec<T> even_lanes(Vec<T> low, Vec<T> high) { return hn::ConcatEven(Tag<T>(), high.raw, low.raw); }
template <class T> HWY_INLINE Vec<T> odd_lanes(Vec<T> low, Vec<T> high) { return hn::ConcatOdd(Tag<T>(), high.raw, low.raw); }
#else
template <class T> HWY_INLINE Vec<T> even_lanes(Vec<T> low, Vec<T> /*high*/) { return low; }
template <class T> HWY_INLINE Vec<T> odd_lanes(Vec<T> /*low*/, Vec<T> high) { return high; }
#endif

template <class T> HWY_INLINE Vec<T> load(const T* from) { return hn::LoadU(Tag<T>(), from); }
template <class T> HWY_INLINE void store(T* to, AsVec<T> x) { hn::StoreU(x.raw, Tag<T>(), to); }
// clang-format on

/// The position of one full vector in a row.
template <class T>
struct Full {
  int64_t offset = 0;
  static constexpr int64_t count = lanes<T>;

  HWY_INLINE Vec<T> load(const T* row) const { return HWY_NAMESPACE::load(row + offset); }
  HWY_INLINE void store(T* row, Vec<T> x) const { HWY_NAMESPACE::store(row + offset, x); }
  [[nodiscard]] HWY_INLINE Vec<T> masked(Vec<T> x, T /*padding*/) const { return x; }
};

/// The position of a row's last `count` elements, which may not fill a vector. The other lanes load as zero.
template <class T>
struct Partial {
  int64_t offset = 0, count = 0;

  [[nodiscard]] HWY_INLINE Mask<T> mask() const { return {hn::FirstN(Tag<T>(), count)}; }
  /// `x` in the lanes that belong to the row, and `padding` in the others.
  [[nodiscard]] HWY_INLINE Vec<T> masked(Vec<T> x, T padding) const { return select(mask(), x, padding); }

  HWY_INLINE Vec<T> load(const T* row) const {
    if (HWY_LIKELY(can_mask(row))) return hn::MaskedLoad(mask().raw, Tag<T>(), row + offset);
    std::array<T, lanes<T>> padded{};
    copy(padded.data(), row + offset);
    return HWY_NAMESPACE::load(padded.data());
  }

  HWY_INLINE void store(T* row, Vec<T> x) const {
    if (HWY_LIKELY(can_mask(row))) return hn::BlendedStore(x.raw, mask().raw, Tag<T>(), row + offset);
    std::array<T, lanes<T>> padded;
    HWY_NAMESPACE::store(padded.data(), x);
    copy(row + offset, padded.data());
  }

  /// AVX2's masks are not sure to keep an access from faulting on a page that holds none of the elements. The
  /// narrower targets have no masks.
  HWY_INLINE bool can_mask(const T* row) const {
    if (HWY_TARGET != HWY_AVX2) return HWY_TARGET == HWY_AVX3 && !HWY_MEM_OPS_MIGHT_FAULT;
    constexpr std::uintptr_t page_bytes = 4096;
    return count > 0 &&
           reinterpret_cast<std::uintptr_t>(row + offset) % page_bytes <= page_bytes - sizeof(Vec<T>);
  }

  /// Not memcpy: a call would make the compiler keep its caller's vectors in memory.
  HWY_INLINE void copy(T* to, const volatile T* from) const {
    for (int64_t i = 0; i < std::min(count, lanes<T>); ++i) to[i] = from[i];
  }
};

/// Calls `body(at)` for each vector's position in a row: `at.store(y, at.load(x) * 2)`.
template <class T, class Body>
HWY_INLINE void for_lanes(int64_t count, const Body& body) {
  int64_t offset = 0;
  for (; offset + lanes<T> <= count; offset += lanes<T>) body(Full<T>{offset});
  if (offset < count) body(Partial<T>{offset, count - offset});
}

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
