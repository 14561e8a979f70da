// Elementary functions and their gradients.
#include <gradus/autograd/ops/math.hpp>

#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/support.hpp>

#include <numbers>

namespace gradus {

using namespace ops;

namespace {

Tensor step_function(const char* op, Formula formula, const Tensor& x) {
  if (!is_real(x.dtype()) && formula != Formula::sign) return x.clone();
  return record(op, compute(op, formula, x.dtype(), {&x.array()}), {x},
                [](const Context& c) { return zeros_like(c.grad()); });
}

}  // namespace

Tensor abs(const Tensor& x) {
  return record("abs", compute("abs", Formula::abs, x.dtype(), {&x.array()}), {x}, save(x),
                [](const Context& c) { return c.grad() * sign(c.saved(0)); });
}

Tensor square(const Tensor& x) {
  if (x.dtype() == DType::boolean) return x.to(DType::i64);
  return record("square", compute("square", Formula::multiply, x.dtype(), {&x.array(), &x.array()}), {x},
                save(x), [](const Context& c) { return c.grad() * (2 * c.saved(0)); });
}

Tensor sign(const Tensor& x) { return step_function("sign", Formula::sign, x); }
Tensor floor(const Tensor& x) { return step_function("floor", Formula::floor, x); }
Tensor ceil(const Tensor& x) { return step_function("ceil", Formula::ceil, x); }
Tensor round(const Tensor& x) { return step_function("round", Formula::round, x); }

Tensor sqrt(const Tensor& x) {
  return unary("sqrt", Formula::sqrt, x, Keep::output,
               [](const Context& c) { return c.grad() / (2 * c.saved(0)); });
}

Tensor rsqrt(const Tensor& x) {
  return unary("rsqrt", Formula::rsqrt, x, Keep::output, [](const Context& c) {
    const Tensor& y = c.saved(0);
    return c.grad() * y * (-0.5 * square(y));  // y^3 alone may be out of range
  });
}

Tensor exp(const Tensor& x) {
  return unary("exp", Formula::exp, x, Keep::output, [](const Context& c) { return c.grad() * c.saved(0); });
}

Tensor expm1(const Tensor& x) {
  return unary("expm1", Formula::expm1, x, Keep::input,
               [](const Context& c) { return c.grad() * exp(c.saved(0)); });
}

Tensor log(const Tensor& x) {
  return unary("log", Formula::log, x, Keep::input, [](const Context& c) { return c.grad() / c.saved(0); });
}

Tensor log1p(const Tensor& x) {
  return unary("log1p", Formula::log1p, x, Keep::input,
               [](const Context& c) { return c.grad() / (c.saved(0) + 1); });
}

Tensor sin(const Tensor& x) {
  return unary("sin", Formula::sin, x, Keep::input,
               [](const Context& c) { return c.grad() * cos(c.saved(0)); });
}

Tensor cos(const Tensor& x) {
  return unary("cos", Formula::cos, x, Keep::input,
               [](const Context& c) { return c.grad() * -sin(c.saved(0)); });
}

Tensor erf(const Tensor& x) {
  return unary("erf", Formula::erf, x, Keep::input, [](const Context& c) {
    return c.grad() * (2 * std::numbers::inv_sqrtpi * exp(-square(c.saved(0))));
  });
}

}  // namespace gradus
