// Binary elementwise ops and their gradients.
#include <gradus/autograd/ops/arithmetic.hpp>

#include <gradus/autograd/ops/math.hpp>
#include <gradus/autograd/ops/promotion.hpp>
#include <gradus/autograd/ops/support.hpp>

#include <limits>

namespace gradus {

using namespace ops;

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

// Two operands as tensors of one type.
struct Operands {
  Operands(const char* name, const Operand& left, const Operand& right)
      : Operands(name, left, right, common_dtype(name, left, right)) {}
  Operands(const char* name, const Operand& left, const Operand& right, DType dtype)
      : op(name), a(as_tensor(left, dtype)), b(as_tensor(right, dtype)) {}

  [[nodiscard]] Tensor apply(Formula formula) const {
    return compute(op, formula, a.dtype(), {&a.array(), &b.array()});
  }

  const char* op;
  Tensor a, b;
};

Tensor compare(const char* op, Formula formula, const Operand& a, const Operand& b) {
  const Operands p(op, a, b);
  return compute(op, formula, DType::boolean, {&p.a.array(), &p.b.array()});
}

void refuse_booleans(const char* op, const Tensor& x) {
  if (x.dtype() == DType::boolean)
    fail(op, ": not defined for booleans; use ~, & and |, or convert with .to()");
}

Tensor require_boolean(const char* op, const Tensor& x) {
  if (x.dtype() != DType::boolean) fail(op, ": expected a boolean tensor, got ", x.dtype());
  return x;
}

Tensor elementwise_extremum(const Operands& p, Formula formula) {
  return record(p.op, p.apply(formula), {p.a, p.b}, save(p.a, p.b), [formula](const Context& c) {
    const Tensor &a = c.saved(0), &b = c.saved(1);
    const Tensor share = where(a == b, c.grad() / 2, c.grad());
    const bool is_max = formula == Formula::maximum;
    if (c.needs(0)) c.send(0, where(is_max ? a < b : a > b, 0, share));
    if (c.needs(1)) c.send(1, where(is_max ? a > b : a < b, 0, share));
  });
}

// c.grad() times a factor, over c.grad() itself where that saves fetching new memory. For its last use.
Tensor last_product(const Context& c, const Tensor& factor) {
  if (is_grad_enabled() || !c.grad().array().is_dense()) return c.grad() * factor;
  Tensor result = c.reuse_grad();
  kernel::apply(Formula::multiply, result.array(), {&c.grad().array(), &factor.array()});
  return result;
}

Tensor power_of_real(const Tensor& x, double exponent) {
  const Tensor y = [&] {
    const NoGrad guard;
    if (exponent == 0) return ones_like(x);
    if (exponent == 1) return x.clone();
    if (exponent == 2) return x * x;
    if (exponent == 3) return compute("pow", Formula::cube, x.dtype(), {&x.array()});
    if (exponent == 0.5) return sqrt(x);
    if (exponent == -0.5) return rsqrt(x);
    if (exponent == -1) return compute("pow", Formula::reciprocal, x.dtype(), {&x.array()});
    if (exponent == -2) return 1 / (x * x);
    return Operands("pow", x, exponent).apply(Formula::power);
  }();
  return record("pow", y, {x}, save(x), [exponent](const Context& c) {
    const Tensor& base = c.saved(0);
    if (exponent == 0) return zeros_like(c.grad());
    // One power lower than a negative exponent may be out of range where the gradient is not.
    if (exponent < 0) return c.grad() * pow(base, exponent) * exponent / base;
    return c.grad() * (exponent * pow(base, exponent - 1));
  });
}

}  // namespace

Tensor operator+(const Operand& a, const Operand& b) {
  const Operands p("add", a, b);
  return record(p.op, p.apply(Formula::add), {p.a, p.b},
                [](const Context& c) { return std::array{c.grad(), c.grad()}; });
}

Tensor operator-(const Operand& a, const Operand& b) {
  const Operands p("subtract", a, b);
  refuse_booleans(p.op, p.a);
  return record(p.op, p.apply(Formula::subtract), {p.a, p.b},
                [](const Context& c) { send_opposites(c, c.grad()); });
}

Tensor operator*(const Operand& a, const Operand& b) {
  const Operands p("multiply", a, b);
  const Tensor none;  // each factor is kept only for the other's sake
  return record(p.op, p.apply(Formula::multiply), {p.a, p.b},
                save(p.b.requires_grad() ? p.a : none, p.a.requires_grad() ? p.b : none),
                [](const Context& c) {
                  if (c.needs(0)) c.send(0, c.needs(1) ? c.grad() * c.saved(1) : last_product(c, c.saved(1)));
                  if (c.needs(1)) c.send(1, last_product(c, c.saved(0)));
                });
}

Tensor operator/(const Operand& a, const Operand& b) {
  const DType dtype = common_dtype("divide", a, b);
  const Operands p("divide", a, b, is_real(dtype) ? dtype : DType::f32);
  const Tensor none;
  return record(p.op, p.apply(Formula::divide), {p.a, p.b}, save(p.b.requires_grad() ? p.a : none, p.b),
                [](const Context& c) {
                  // g / b and a / b are in range where a / b^2 may not be.
                  Tensor scaled = c.grad() / c.saved(1);
                  if (c.needs(1)) c.send(1, -scaled * (c.saved(0) / c.saved(1)));
                  c.send(0, std::move(scaled));
                });
}

Tensor operator-(const Tensor& x) {
  refuse_booleans("negate", x);
  return record("negate", compute("negate", Formula::negate, x.dtype(), {&x.array()}), {x},
                [](const Context& c) { return -c.grad(); });
}

Tensor pow(const Operand& base, const Operand& exponent) {
  const Operands p("pow", base, exponent);
  refuse_booleans(p.op, p.a);
  if (exponent.tensor() == nullptr) {
    const auto number = exponent.number().as<double>();
    if (is_real(p.a.dtype())) return power_of_real(p.a, number);
    if (number < 0) fail("pow: integers have no negative powers, got ", number, "; convert with .to()");
  }
  const Tensor y = p.apply(Formula::power);
  return record(p.op, y, {p.a, p.b}, save(p.a, p.b, y), [](const Context& c) {
    const Tensor &x = c.saved(0), &e = c.saved(1);
    if (c.needs(0)) c.send(0, where(e == 0, 0, c.grad() * (e * pow(x, e - 1))));
    if (c.needs(1)) c.send(1, c.grad() * where((x == 0) & (e >= 0), 0, c.saved(2) * log(x)));
  });
}

Tensor minimum(const Operand& a, const Operand& b) {
  return elementwise_extremum({"minimum", a, b}, Formula::minimum);
}
Tensor maximum(const Operand& a, const Operand& b) {
  return elementwise_extremum({"maximum", a, b}, Formula::maximum);
}

Tensor clamp(const Tensor& x, std::optional<Scalar> min, std::optional<Scalar> max) {
  if (!min && !max) fail("clamp: expected a lower or an upper bound");
  if (!is_real(x.dtype())) {
    const Tensor raised = min ? maximum(x, *min) : x;
    return max ? minimum(raised, *max) : raised;
  }
  const kernel::Constants bounds{min.value_or(-infinity).as<double>(), max.value_or(infinity).as<double>()};
  const Tensor y = compute("clamp", Formula::clamp, x.dtype(), {&x.array()}, bounds);
  return record("clamp", y, {x}, save(x), [bounds](const Context& c) {
    if (!is_grad_enabled()) return fused_gradient(c, Formula::clamp_gradient, c.saved(0), bounds);
    const Tensor one = ones({}, c.grad().dtype());
    const Tensor slope =
        compute("clamp", Formula::clamp_gradient, one.dtype(), {&one.array(), &c.saved(0).array()}, bounds);
    return where(slope == 1, c.grad(), 0);
  });
}

Tensor operator==(const Operand& a, const Operand& b) { return compare("==", Formula::equal, a, b); }
Tensor operator!=(const Operand& a, const Operand& b) { return compare("!=", Formula::not_equal, a, b); }
Tensor operator<(const Operand& a, const Operand& b) { return compare("<", Formula::less, a, b); }
Tensor operator<=(const Operand& a, const Operand& b) { return compare("<=", Formula::less_equal, a, b); }
Tensor operator>(const Operand& a, const Operand& b) { return compare(">", Formula::less, b, a); }
Tensor operator>=(const Operand& a, const Operand& b) { return compare(">=", Formula::less_equal, b, a); }
Tensor isnan(const Tensor& x) { return compare("isnan", Formula::not_equal, x, x); }
Tensor isfinite(const Tensor& x) {
  return compute("isfinite", Formula::is_finite, DType::boolean, {&x.array()});
}

Tensor operator&(const Tensor& a, const Tensor& b) {
  return Operands("&", require_boolean("&", a), require_boolean("&", b)).apply(Formula::minimum);
}
Tensor operator|(const Tensor& a, const Tensor& b) {
  return Operands("|", require_boolean("|", a), require_boolean("|", b)).apply(Formula::maximum);
}
Tensor operator~(const Tensor& x) {
  return compute("~", Formula::is_zero, DType::boolean, {&require_boolean("~", x).array()});
}

Tensor where(const Tensor& condition, const Operand& a, const Operand& b) {
  const Operands p("where", a, b);
  const Tensor y = compute(p.op, Formula::where, p.a.dtype(),
                           {&require_boolean(p.op, condition).array(), &p.a.array(), &p.b.array()});
  return record(p.op, y, {p.a, p.b}, save(condition), [](const Context& c) {
    if (c.needs(0)) c.send(0, where(c.saved(0), c.grad(), 0));
    if (c.needs(1)) c.send(1, where(c.saved(0), 0, c.grad()));
  });
}

Tensor masked_fill(const Tensor& x, const Tensor& mask, Scalar value) {
  broadcast_shapes("masked_fill", x.shape(), require_boolean("masked_fill", mask).shape());
  return where(mask, full({}, value, x.dtype()), x);
}

}  // namespace gradus
