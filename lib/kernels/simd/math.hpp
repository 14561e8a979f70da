// Elementary functions of vectors, with <cmath>'s results for infinities and NaN. Included once for each
// target. fit_coefficients.py prints the polynomials.
#if defined(GRADUS_SIMD_MATH) == defined(HWY_TARGET_TOGGLE)
#ifdef GRADUS_SIMD_MATH
#undef GRADUS_SIMD_MATH
#else
#define GRADUS_SIMD_MATH
#endif

#include <gradus/lib/kernels/simd/kernel.hpp>

#include <hwy/contrib/math/math-inl.h>

#include <cmath>
#include <numbers>
#include <utility>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

template <class T>
inline constexpr bool is_float = std::same_as<T, float>;

/// Horner's rule, highest power first.
template <class T, class... Rest>
HWY_INLINE Vec<T> polynomial(Vec<T> x, double first, Rest... rest) {
  Vec<T> sum = first;
  ((sum = fma(sum, x, rest)), ...);
  return sum;
}

/// The same as two interleaved halves, for a polynomial so long that its steps would queue behind each other.
template <class T, class... Coefficients>
HWY_INLINE Vec<T> long_polynomial(Vec<T> x, double first, double second, Coefficients... rest) {
  const Vec<T> square = x * x;
  Vec<T> high = first, low = second;
  ((high = std::exchange(low, fma(high, square, rest))), ...);
  return fma(high, x, low);
}

/// A scalar function in each lane, for the rare arguments that have no vector form.
template <class F, class T, class... Others>
HWY_NOINLINE Vec<T> scalar_fallback(F f, Vec<T> x, Others... others) {
  const auto lane = [](Vec<T> v, int64_t i) {
    std::array<T, lanes<T>> values;
    store(values.data(), v);
    return values[i];
  };
  std::array<T, lanes<T>> results;
  for (int64_t i = 0; i < lanes<T>; ++i) results[i] = f(lane(x, i), lane(others, i)...);
  return load(results.data());
}

/// ln 2 in two parts. The first is so short that its product with any exponent is exact.
template <class T>
inline constexpr double ln2_high = is_float<T> ? 0x1.62e4p-1 : 0x1.62e42feep-1;
template <class T>
inline constexpr double ln2_low = is_float<T> ? 1.428606820309417e-6 : 1.9082149292705877e-10;

/// Adding this to a small number leaves it rounded to an integer, with its exponent's bias, in the low bits.
template <class T>
inline constexpr T rounder = is_float<T> ? 0x1.8p23 + 127 : 0x1.8p52 + 1023;

/// 2^n, from n + rounder.
template <class T>
HWY_INLINE Vec<T> power_of_two(Vec<T> shifted) {
  const auto bits = hn::BitCast(hn::RebindToUnsigned<Tag<T>>(), shifted.raw);
  return hn::BitCast(Tag<T>(), hn::ShiftLeft<std::numeric_limits<T>::digits - 1>(bits));
}

/// exp(x - n ln 2) - 1, where n is the integer that brings x nearest to zero.
template <class T>
HWY_INLINE Vec<T> reduced_expm1(Vec<T> x, Vec<T> n) {
  const Vec<T> r = fma(-ln2_low<T>, n, fma(-ln2_high<T>, n, x));
  if constexpr (is_float<T>) {
    return fma(r * r, polynomial(r, 1.392617612e-3, 8.363173075e-3, 0.04166655466, 0.1666657703, 0.5), r);
  } else {
    return fma(r * r,
               polynomial(r, 2.09146793765839351e-9, 2.51052063739570111e-8, 2.75572736613486362e-7,
                          2.75572554257464343e-6, 2.48015873255333638e-5, 1.9841269874800492e-4,
                          1.38888888888837524e-3, 8.33333333332614088e-3, 0.0416666666666666698,
                          0.16666666666666671, 0.5),
               r);
  }
}

template <class T>
HWY_INLINE Vec<T> exp(Vec<T> x) {
  constexpr T beyond_range = is_float<T> ? 105 : 746;
  x = at_most(at_least(x, -beyond_range), beyond_range);
  const Vec<T> shifted = fma(std::numbers::log2e, x, rounder<T>), n = shifted - rounder<T>;
  // 2^n as two factors, so that the result overflows and underflows when it should.
  const Vec<T> half = fma(0.5, n, rounder<T>), rest = shifted - (half - rounder<T>);
  const Vec<T> scale = power_of_two(half);
  return fma(reduced_expm1(x, n), scale, scale) * power_of_two(rest);
}

/// Below this, exp is near the denormals, which are slow.
template <class T>
inline constexpr T exp_underflow = is_float<T> ? -87 : -708;

/// A quicker exp for x <= 0. It gives zero below exp_underflow.
template <class T>
HWY_INLINE Vec<T> exp_of_negative(Vec<T> x) {
  const Vec<T> shifted = fma(std::numbers::log2e, x, rounder<T>), scale = power_of_two(shifted);
  return select(x < exp_underflow<T>, 0, fma(reduced_expm1(x, shifted - rounder<T>), scale, scale));
}

template <class T>
HWY_INLINE Vec<T> expm1(Vec<T> x) {
  const Vec<T> bounded = at_most(at_least(x, -40), 40);
  const Vec<T> shifted = fma(std::numbers::log2e, bounded, rounder<T>), scale = power_of_two(shifted);
  const Vec<T> result = fma(reduced_expm1(bounded, shifted - rounder<T>), scale, scale - 1);
  return (x < 40).all() ? result : select(x < 40, result, exp(x));
}

template <class T>
HWY_INLINE Vec<T> log(Vec<T> x) {
  const Vec<T> special =
      select(equal(x, 0), -infinity<T>, select(x < 0, std::numeric_limits<T>::quiet_NaN(), x));
  return select((x > 0) & (x < infinity<T>), hn::Log(Tag<T>(), x.raw), special);
}

template <class T>
HWY_INLINE Vec<T> log1p(Vec<T> x) {
  // The quotient gives back what rounding 1 + x lost.
  const Vec<T> y = x + 1;
  return select(equal(y, 1) | equal(x, infinity<T>), x, log(y) * select(equal(y, 0), 1, x / (y - 1)));
}

/// exp(y log |x|), with the logarithm in twice the precision, because y magnifies its error.
template <class T>
HWY_INLINE Vec<T> pow(Vec<T> x, Vec<T> y) {
  using Limits = std::numeric_limits<T>;
  const auto scalar = [](T base, T exponent) { return std::pow(base, exponent); };
  if constexpr (!HWY_NATIVE_FMA) return scalar_fallback(scalar, x, y);

  // |x| = 2^n m with m near 1, and log m = 2 atanh s.
  const hn::RebindToUnsigned<Tag<T>> unsigned_tag;
  const Vec<T> base = abs(x), integer_bias = 1 / Limits::epsilon();  // its low bits hold an integer
  const auto biased =
      hn::ShiftRight<Limits::digits - 1>(hn::BitCast(unsigned_tag, (base * std::numbers::sqrt2).raw));
  const Vec<T> n = Vec<T>(hn::Or(integer_bias.raw, hn::BitCast(Tag<T>(), biased))) -
                   (integer_bias + (Limits::max_exponent - 1));
  const Vec<T> m = base * power_of_two(rounder<T> - n), denominator = m + 1, inverse = 1 / denominator;
  const Vec<T> s = (m - 1) * inverse, z = s * s;
  const Vec<T> s_error = fma(-s, m - (denominator - 1), fma(-s, denominator, m - 1)) * inverse;
  const Vec<T> far =
      is_float<T> ? 2.0 / 11
                  : polynomial(z, 2.0 / 23, 2.0 / 21, 2.0 / 19, 2.0 / 17, 2.0 / 15, 2.0 / 13, 2.0 / 11);
  const Vec<T> series = s * z * fma(z * z, z * z * far, polynomial(z, 2.0 / 9, 2.0 / 7, 2.0 / 5, 2.0 / 3));
  const Vec<T> high = fma(ln2_high<T>, n, 2 * s);
  const Vec<T> low =
      (fma(ln2_high<T>, n, -high) + 2 * s) + fma(ln2_low<T>, n, fma(2 * s_error, z + 1, series));

  const Vec<T> product = y * high, rest = fma(y, low, fma(y, high, -product));
  const Vec<T> power = product + rest, magnitude = exp(power);
  const Vec<T> result = fma(magnitude, (product - power) + rest, magnitude);

  const auto is_integer = [](Vec<T> v) { return equal(v, Vec<T>(hn::Round(v.raw))); };
  const Vec<T> of_negative =
      select(is_integer(y), select(is_integer(y * 0.5), result, -result), Limits::quiet_NaN());
  const Mask<T> in_range = (base > 4 * Limits::min()) & (base < Limits::max() / 4) & (abs(y * series) < 0.5) &
                           (abs(power) < (is_float<T> ? 86 : 707));
  const Vec<T> signed_result = select(x < 0, of_negative, result);
  return in_range.all() ? signed_result : select(in_range, signed_result, scalar_fallback(scalar, x, y));
}

/// Past this, Highway's range reduction for sin and cos loses digits.
inline constexpr int largest_angle = 1000;

template <class T>
HWY_INLINE Vec<T> sin(Vec<T> x) {
  const Mask<T> small = abs(x) < largest_angle;
  const Vec<T> result = hn::Sin(Tag<T>(), select(small, x, 0).raw);
  return small.all() ? result : select(small, result, scalar_fallback([](T v) { return std::sin(v); }, x));
}

template <class T>
HWY_INLINE Vec<T> cos(Vec<T> x) {
  const Mask<T> small = abs(x) < largest_angle;
  const Vec<T> result = hn::Cos(Tag<T>(), select(small, x, 0).raw);
  return small.all() ? result : select(small, result, scalar_fallback([](T v) { return std::cos(v); }, x));
}

template <class T>
HWY_INLINE Vec<T> tanh(Vec<T> x) {
  if constexpr (is_float<T>) {
    const Vec<T> z = at_most(abs(x), 12), s = z * z;  // by 12 the quotient has passed 1
    const Vec<T> numerator = polynomial(s, 1.332212469e-8, 2.058676436e-5, 3.494312104e-3, 0.1337999026, 1);
    const Vec<T> denominator = polynomial(s, 7.763538945e-7, 3.283484953e-4, 0.02587223984, 0.4671331009, 1);
    return copysign(at_most(z * numerator / denominator, 1), x);
  } else {
    const Vec<T> e = expm1(2 * at_most(abs(x), 19.5));
    return copysign(e / (e + 2), x);
  }
}

template <class T>
HWY_INLINE Vec<T> sigmoid(Vec<T> x) {
  // 1 / (1 + exp(-x)), which is accurate in both tails.
  const Vec<T> z = at_least(-x, exp_underflow<T>), shifted = fma(std::numbers::log2e, z, rounder<T>);
  const Vec<T> scale = power_of_two(shifted);
  return select(x < exp_underflow<T>, 0, 1 / fma(reduced_expm1(z, shifted - rounder<T>), scale, scale + 1));
}

template <class T>
HWY_INLINE Vec<T> silu_slope(Vec<T> x) {
  const Vec<T> s = sigmoid(x);
  return s * fma(x, 1 - s, 1);
}

/// factor erfc(z) exp(z^2), where z = x / unit is not negative.
template <class T>
HWY_INLINE Vec<T> scaled_erfc(Vec<T> factor, Vec<T> x, double unit) {
  const Vec<T> t = 3 * unit / (x + 3 * unit), u = fma(2, t, -1);
  if constexpr (is_float<T>) {
    return (factor * t) * long_polynomial(u, 7.194788177e-5, -1.125441949e-4, -9.948215137e-4,
                                          -4.606807256e-4, 8.936693251e-3, 0.03986203551, 0.1034897919,
                                          0.1967403957, 0.2944648037, 0.35800235);
  } else {
    return (factor * t) *
           long_polynomial(u, -2.81595092810765027e-10, 3.71970796641679471e-12, 2.96261496383898246e-9,
                           -1.19712037238703176e-9, -1.72227158729948468e-8, 1.66710672809707901e-8,
                           7.81822333420808767e-8, -1.37253253063125312e-7, -3.33145978702700441e-7,
                           9.22603741842426881e-7, 1.58313034404404693e-6, -5.82386858410077689e-6,
                           -1.01327301740402675e-5, 3.58539275000069114e-5, 9.22592827336553149e-5,
                           -1.82769915082584442e-4, -1.01135400039866081e-3, -4.04138873838259925e-4,
                           8.94241154149353832e-3, 0.0398425870956595301, 0.10348908730018889,
                           0.196742785701369495, 0.29446481772329455, 0.358002302362779893);
  }
}

template <class T>
HWY_INLINE Vec<T> erf(Vec<T> x) {
  const Vec<T> s = x * x;
  Vec<T> slope;
  if constexpr (is_float<T>) {
    slope = polynomial(s, 7.875875063e-5, -8.016864287e-4, 5.189087423e-3, -0.02685421201, 0.1128359472,
                       -0.3761262667, 1.128379166);
  } else {
    slope =
        polynomial(s, 5.9571761477489114e-11, -1.13728488567916737e-9, 1.46597752740474358e-8,
                   -1.6350312701054695e-7, 1.6461000484121368e-6, -1.49255952668311816e-5,
                   1.20553311116427109e-4, -8.54832698083378991e-4, 5.22397762481801447e-3,
                   -0.0268661706450767932, 0.112837916709548787, -0.376126389031837481, 1.12837916709551257);
  }
  return select(s < 1, x * slope, copysign(1 - scaled_erfc(exp_of_negative(-s), abs(x), 1), x));
}

/// The standard normal distribution at a point.
template <class T>
struct Normal {
  Vec<T> cumulative, density;
};

template <class T>
HWY_INLINE Normal<T> normal(Vec<T> x) {
  using namespace std::numbers;
  const Vec<T> gaussian = exp_of_negative(-0.5 * x * x);
  const Vec<T> tail = scaled_erfc(0.5 * gaussian, abs(x), sqrt2);
  return {select(x < 0, tail, 1 - tail), gaussian * (inv_sqrtpi / sqrt2)};
}

/// Its `cumulative` alone, which for floats has a cheaper form.
template <class T>
HWY_INLINE Vec<T> normal_cumulative(Vec<T> x) {
  if constexpr (is_float<T>) {
    const Vec<T> log_tail = long_polynomial(abs(x), 2.879029548e-7, -5.654100378e-6, 4.625693777e-5,
                                            -1.793813524e-4, -2.098196826e-5, 4.836277646e-3, -0.03636296037,
                                            -0.3183031458, -0.7978851528, -0.6931471806);
    const Vec<T> tail = select(abs(x) < 6, exp_of_negative(log_tail), 0);
    return select(x < 0, tail, 1 - tail);
  } else {
    return normal(x).cumulative;
  }
}

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
