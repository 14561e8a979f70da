// One vectorized row kernel for each formula and type.
#include <gradus/lib/kernels/elementwise.hpp>

#include <gradus/lib/kernels/conditioning.hpp>

#include <cstring>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/lib/kernels/elementwise.cpp>
#include <hwy/foreach_target.h>

#include <gradus/lib/kernels/simd/math.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {
namespace {

// F takes one to three vectors, and perhaps the Constants.
template <class T, class F>
HWY_FLATTEN void vector_row(int64_t count, void* out, const void* const* in, Constants k) {
  using V = Vec<T>;
  const T* x = static_cast<const T*>(in[0]);
  const T* y = static_cast<const T*>(in[1]);
  const T* z = static_cast<const T*>(in[2]);
  for_lanes<T>(count, [=](auto at) {
    V result;
    if constexpr (std::invocable<F, V>) {
      result = F{}(at.load(x));
    } else if constexpr (std::invocable<F, V, Constants>) {
      result = F{}(at.load(x), k);
    } else if constexpr (std::invocable<F, V, V>) {
      result = F{}(at.load(x), at.load(y));
    } else if constexpr (std::invocable<F, V, V, V>) {
      result = F{}(at.load(x), at.load(y), at.load(z));
    } else {
      result = F{}(at.load(x), at.load(y), k);
    }
    at.store(static_cast<T*>(out), result);
  });
}

// F takes one number or two. The compiler vectorizes this loop for each target.
template <class T, class F>
void scalar_row(int64_t count, void* out, const void* const* in, Constants /*unused*/) {
  const auto* x = static_cast<const Plain<T>*>(in[0]);
  const auto* y = static_cast<const Plain<T>*>(in[1]);
  for (int64_t i = 0; i < count; ++i) {
    if constexpr (std::invocable<F, T>) {
      static_cast<Plain<std::invoke_result_t<F, T>>*>(out)[i] = F{}(x[i]);
    } else {
      static_cast<Plain<std::invoke_result_t<F, T, T>>*>(out)[i] = F{}(x[i], y[i]);
    }
  }
}

template <class T>
void where_row(int64_t count, void* out, const void* const* in, Constants /*unused*/) {
  const auto* condition = static_cast<const std::uint8_t*>(in[0]);
  const T* x = static_cast<const T*>(in[1]);
  const T* y = static_cast<const T*>(in[2]);
  for (int64_t i = 0; i < count; ++i) {
    const T if_true = x[i], if_false = y[i];
    static_cast<T*>(out)[i] = condition[i] != 0 ? if_true : if_false;
  }
}

template <class To, class From>
void convert_row(int64_t count, void* out, const void* const* in, Constants /*unused*/) {
  const auto* from = static_cast<const Plain<From>*>(in[0]);
  if constexpr (std::same_as<To, From>) {
    std::memmove(out, from, count * sizeof(To));
  } else {
    for (int64_t i = 0; i < count; ++i) static_cast<Plain<To>*>(out)[i] = Scalar::convert<To>(from[i]);
  }
}

template <class T, class F>
CostedKernel vectors(int cost, F /*formula*/) {
  return {vector_row<T, F>, cost};
}

template <class T, class F>
CostedKernel scalars(int cost, F /*formula*/) {
  return {scalar_row<T, F>, cost};
}

// Integers wrap around, as PyTorch's do.
using Bits = std::uint64_t;

int64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? (exponent % 2 == 0 ? 1 : base) : 0;
  Bits result = 1;
  for (auto factor = static_cast<Bits>(base); exponent > 0; exponent /= 2, factor *= factor) {
    if (exponent % 2 == 1) result *= factor;
  }
  return static_cast<int64_t>(result);
}

template <class T>
CostedKernel integer_formula(Formula formula) {
  using enum Formula;
  switch (formula) {
    case add: return scalars<T>(1, [](T x, T y) { return static_cast<T>(Bits(x) + Bits(y)); });
    case subtract: return scalars<T>(1, [](T x, T y) { return static_cast<T>(Bits(x) - Bits(y)); });
    case multiply: return scalars<T>(1, [](T x, T y) { return static_cast<T>(Bits(x) * Bits(y)); });
    case minimum: return scalars<T>(1, [](Plain<T> x, Plain<T> y) { return std::min(x, y); });
    case maximum: return scalars<T>(1, [](Plain<T> x, Plain<T> y) { return std::max(x, y); });
    case power: return scalars<T>(20, [](T x, T y) { return static_cast<T>(integer_power(x, y)); });
    case negate: return scalars<T>(1, [](T x) { return static_cast<T>(-Bits(x)); });
    case abs: return scalars<T>(1, [](T x) { return static_cast<T>(x > T{} ? Bits(x) : -Bits(x)); });
    case sign: return scalars<T>(1, [](T x) { return static_cast<T>(x > T{} ? 1 : x == T{} ? 0 : -1); });
    default: fail("this elementwise op is not defined for ", dtype_of<T>);
  }
}

template <class T>
CostedKernel real_formula(Formula formula) {
  using V = Vec<T>;
  using F = Formula;
  // clang-format off
  switch (formula) {
    case F::add:        return vectors<T>(1, [](V x, V y) { return x + y; });
    case F::subtract:   return vectors<T>(1, [](V x, V y) { return x - y; });
    case F::multiply:   return vectors<T>(1, [](V x, V y) { return x * y; });
    case F::divide:     return vectors<T>(1, [](V x, V y) { return x / y; });
    case F::add_scaled: return vectors<T>(1, [](V x, V y, Constants k) { return fma(k.a, y, x); });
    case F::cube:       return vectors<T>(1, [](V x) { return x * x * x; });
    case F::reciprocal: return vectors<T>(1, [](V x) { return 1 / x; });
    case F::minimum:    return vectors<T>(1, [](V x, V y) { return minimum(x, y); });
    case F::maximum:    return vectors<T>(1, [](V x, V y) { return maximum(x, y); });
    case F::clamp:      return vectors<T>(1, [](V x, Constants k) { return minimum(maximum(x, k.a), k.b); });
    case F::power:      return vectors<T>(8, [](V x, V y) { return pow(x, y); });
    case F::negate:     return vectors<T>(1, [](V x) { return -x; });
    case F::abs:        return vectors<T>(1, [](V x) { return abs(x); });
    case F::sign:       return vectors<T>(1, [](V x) { return sign(x); });
    case F::floor:      return vectors<T>(1, [](V x) { return V(hn::Floor(x.raw)); });
    case F::ceil:       return vectors<T>(1, [](V x) { return V(hn::Ceil(x.raw)); });
    case F::round:      return vectors<T>(1, [](V x) { return V(hn::Round(x.raw)); });
    case F::power_of_two_floor: return vectors<T>(1, [](V x) {
      const V exponent_bits = hn::And(x.raw, V(infinity<T>).raw);
      return select((x > 0) & (x < infinity<T>), at_least(exponent_bits, std::numeric_limits<T>::min()), 1);
    });
    case F::sqrt:       return vectors<T>(2, [](V x) { return sqrt(x); });
    case F::rsqrt:      return vectors<T>(3, [](V x) { return 1 / sqrt(x); });
    case F::exp:        return vectors<T>(2, [](V x) { return exp(x); });
    case F::expm1:      return vectors<T>(2, [](V x) { return expm1(x); });
    case F::log:        return vectors<T>(3, [](V x) { return log(x); });
    case F::log1p:      return vectors<T>(4, [](V x) { return log1p(x); });
    case F::sin:        return vectors<T>(3, [](V x) { return sin(x); });
    case F::cos:        return vectors<T>(3, [](V x) { return cos(x); });
    case F::erf:        return vectors<T>(4, [](V x) { return erf(x); });
    case F::tanh:       return vectors<T>(2, [](V x) { return tanh(x); });
    case F::sigmoid:    return vectors<T>(2, [](V x) { return sigmoid(x); });
    case F::relu:       return vectors<T>(1, [](V x) { return at_least(x, 0); });
    case F::leaky_relu: return vectors<T>(1, [](V x, Constants k) { return select(x > 0, x, x * k.a); });
    case F::elu:        return vectors<T>(3, [](V x, Constants k) { return select(x > 0, x, k.a * expm1(x)); });
    case F::gelu:       return vectors<T>(3, [](V x) {
      const Mask<T> in_tail = x < -4;  // where the cheaper form has only a small absolute error
      const V cumulative = normal_cumulative(x);
      return x * (in_tail.any() ? select(in_tail, normal(x).cumulative, cumulative) : cumulative);
    });
    case F::silu:       return vectors<T>(2, [](V x) { return x * sigmoid(x); });
    case F::softplus:   return vectors<T>(6, [](V x, Constants k) {
      const V z = x * k.a;
      return select(z > k.b, x, (at_least(z, 0) + log1p(exp_of_negative(-abs(z)))) / k.a);
    });
    case F::huber:      return vectors<T>(1, [](V x, V y, Constants k) {
      const V error = x - y, slope = at_most(at_least(error, -k.a), k.a);
      return fma(-0.5, slope, error) * slope;
    });
    case F::squared_difference:  return vectors<T>(1, [](V x, V y) { return (x - y) * (x - y); });
    case F::binary_cross_entropy: return vectors<T>(6, [](V x, V target, V positive) {
      // negative softplus(x) + positive softplus(-x), in which nothing cancels.
      const V negative = 1 - target, wrong = select(x > 0, negative, positive);
      return fma(negative + positive, log1p(exp_of_negative(-abs(x))), select(equal(wrong, 0), 0, wrong * abs(x)));
    });
    case F::fused_tanh_gradient: return vectors<T>(1, [](V g, V y) { return g * fma(-y, y, 1); });
    case F::tanh_gradient:       return vectors<T>(1, [](V g, V y, V x) {
      const V slope = fma(-y, y, 1);
      const Mask<T> saturated = slope < saturation;
      if (!saturated.any()) return g * slope;
      return g * select(saturated, (1 + abs(y)) * (1 + abs(y)) * exp_of_negative(-2 * abs(x)), slope);
    });
    case F::sigmoid_gradient:    return vectors<T>(1, [](V g, V y, V x) {
      const V slope = (1 - y) * y;
      const Mask<T> saturated = y > 1 - saturation;
      return g * (saturated.any() ? select(saturated, y * y * exp_of_negative(-x), slope) : slope);
    });
    case F::relu_gradient:       return vectors<T>(1, [](V g, V y) { return select(y <= 0, 0, g); });
    case F::leaky_relu_gradient: return vectors<T>(1, [](V g, V x, Constants k) { return select(x > 0, g, g * k.a); });
    case F::elu_gradient:        return vectors<T>(2, [](V g, V x, Constants k) {
      return select(x <= 0, g * k.a * exp_of_negative(x), g);
    });
    case F::gelu_gradient:       return vectors<T>(3, [](V g, V x) {
      const Normal<T> at = normal(x);
      return g * fma(x, at.density, at.cumulative);
    });
    case F::silu_gradient:       return vectors<T>(3, [](V g, V x) { return g * silu_slope(x); });
    case F::softplus_gradient:   return vectors<T>(3, [](V g, V x, Constants k) {
      return select(x * k.a > k.b, g, g * sigmoid(x * k.a));
    });
    case F::clamp_gradient:      return vectors<T>(1, [](V g, V x, Constants k) {
      // An infinite bound is an open side, which lets even an infinity through.
      const V finite = at_most(at_least(x, std::numeric_limits<T>::lowest()), std::numeric_limits<T>::max());
      return select((finite > k.a) & (finite < k.b), g, 0);
    });
    default: fail("this elementwise op is not defined for ", dtype_of<T>);
  }
  // clang-format on
}

template <class T>
CostedKernel formula_for(Formula formula) {
  switch (formula) {
    case Formula::equal: return scalars<T>(1, [](Plain<T> x, Plain<T> y) { return x == y; });
    case Formula::not_equal: return scalars<T>(1, [](Plain<T> x, Plain<T> y) { return x != y; });
    case Formula::less: return scalars<T>(1, [](Plain<T> x, Plain<T> y) { return x < y; });
    case Formula::less_equal: return scalars<T>(1, [](Plain<T> x, Plain<T> y) { return x <= y; });
    case Formula::is_finite: return scalars<T>(1, [](Plain<T> x) { return std::isfinite(x); });
    case Formula::is_zero: return scalars<T>(1, [](Plain<T> x) { return x == 0; });
    case Formula::where: return {where_row<Plain<T>>, 1};
    default:
      if constexpr (std::floating_point<T>) {
        return real_formula<T>(formula);
      } else {
        return integer_formula<T>(formula);
      }
  }
}

}  // namespace

CostedKernel find_formula(Formula formula, DType dtype) {
  return with_type(dtype, [formula]<class T>(T) { return formula_for<T>(formula); });
}

RowKernel find_conversion(DType to, DType from) {
  return with_type(to, [from]<class To>(To) {
    return with_type(from, []<class From>(From) -> RowKernel { return convert_row<To, From>; });
  });
}

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::kernel {

HWY_EXPORT(find_formula);
HWY_EXPORT(find_conversion);

RowKernel conversion(DType to, DType from) { return GRADUS_DISPATCH(find_conversion)(to, from); }

CostedKernel row_kernel(Formula formula, DType dtype) {
  return GRADUS_DISPATCH(find_formula)(formula, dtype);
}

void apply(Formula formula, const Array& out, Inputs inputs, Constants constants) {
  const CostedKernel kernel = row_kernel(formula, std::data(inputs)[inputs.size() - 1]->dtype());
  map_rows(kernel.run, kernel.cost, out, inputs, constants);
}

}  // namespace gradus::kernel
#endif
