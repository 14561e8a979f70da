// Reductions and their gradients.
#include <gradus/autograd/ops/reductions.hpp>

#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/indexing.hpp>
#include <gradus/autograd/ops/math.hpp>
#include <gradus/autograd/ops/rescaling.hpp>
#include <gradus/autograd/ops/support.hpp>
#include <gradus/lib/kernels/conditioning.hpp>
#include <gradus/lib/kernels/reduce.hpp>

#include <algorithm>
#include <bit>
#include <cmath>

namespace gradus {

using namespace ops;
using kernel::ReduceOp;

namespace {

// The shapes of a reduction.
struct ReductionShapes {
  ReductionShapes(const char* op, const Shape& shape, const Dims& dims, bool keepdim) : kept(shape) {
    std::array<bool, Shape::max_rank> reduced{};
    if (dims.empty()) reduced.fill(true);
    for (const int64_t dim : dims) {
      if (std::exchange(reduced[wrap_dim(op, dim, shape)], true))
        fail(op, ": ", dims, " names a dimension twice");
    }
    for (int64_t dim = 0; dim < shape.size(); ++dim) {
      if (reduced[dim]) count *= std::exchange(kept[dim], 1);
      if (keepdim || !reduced[dim]) result.push_back(kept[dim]);
    }
  }

  Shape kept;  // with 1 in each reduced dimension
  Shape result;
  int64_t count = 1;  // of the elements behind each result
};

Tensor reduce_to(ReduceOp kind, const Tensor& x, const Shape& kept, const Shape& result) {
  const bool counts = kind == ReduceOp::sum && x.dtype() == DType::boolean;
  Tensor y = empty(result, counts ? DType::i64 : x.dtype());
  kernel::reduce(kind, y.array(), counts ? x.array().copy(DType::i64) : x.array(), kept);
  return y;
}

Tensor reduce_booleans(const char* op, ReduceOp kind, const Tensor& x, const Dims& dims, bool keepdim) {
  const ReductionShapes r(op, x.shape(), dims, keepdim);
  if (r.count == 0) return full(r.result, kind == ReduceOp::min);
  return reduce_to(kind, x.dtype() == DType::boolean ? x : x != 0, r.kept, r.result);
}

Tensor recorded_sum(const Tensor& x, const Shape& kept, const Shape& result) {
  return record("sum", reduce_to(ReduceOp::sum, x, kept, result), {x},
                [kept](const Context& c) { return c.grad().reshape(kept).expand(c.input_shape(0)); });
}

void refuse_empty(const char* op, const Tensor& x, const ReductionShapes& r) {
  if (r.count == 0) fail(op, ": there is no element to pick in shape ", x.shape());
}

Tensor extremum(const char* op, ReduceOp kind, const Tensor& x, const Dims& dims, bool keepdim) {
  const ReductionShapes r(op, x.shape(), dims, keepdim);
  refuse_empty(op, x, r);
  const Tensor y = reduce_to(kind, x, r.kept, r.result);
  return record(op, y, {x}, save(x, y), [kept = r.kept](const Context& c) {
    const Tensor &values = c.saved(0), equal = values == c.saved(1).reshape(kept);
    const Tensor ties = any(isnan(c.saved(1))).item() == 0 ? equal : equal | isnan(values);
    return where(ties, c.grad().reshape(kept) / sum_to_size(ties.to(values.dtype()), kept), 0);
  });
}

Tensor arg_extremum(const char* op, ReduceOp kind, const Tensor& x, std::optional<int64_t> dim,
                    bool keepdim) {
  const ReductionShapes r(op, x.shape(), dim ? Dims{*dim} : Dims{}, keepdim);
  refuse_empty(op, x, r);
  Tensor indices = empty(r.result, DType::i64);
  if (dim && x.dim() > 0) {
    kernel::arg_reduce(kind, indices.array(), x.array(), wrap_dim(op, *dim, x.shape()));
  } else {
    kernel::arg_reduce(kind, indices.array(), x.array().reshape({x.numel()}), 0);
  }
  return indices;
}

ValuesAndIndices extremum_with_indices(const char* op, ReduceOp kind, const Tensor& x, int64_t dim,
                                       bool keepdim) {
  const Tensor indices = arg_extremum(op, kind, x, dim, true);
  const Shape result = ReductionShapes(op, x.shape(), dim, keepdim).result;
  return {gather(x, dim, indices).reshape(result), indices.reshape(result)};
}

double variance_divisor(const ReductionShapes& r, const VarianceOptions& options) {
  return std::max(0.0, static_cast<double>(r.count) - options.correction);
}

// Which of a reduction's groups of elements are constant, and their value. Such groups are common, as padding
// and as dead units, and must not send the rest down a rescaled path.
struct ConstantGroups {
  ConstantGroups(const Tensor& x, const ReductionShapes& r)
      : value(reduce_to(ReduceOp::max, x, r.kept, r.result)),
        mask(value - reduce_to(ReduceOp::min, x, r.kept, r.result) == 0) {}

  Tensor value, mask;
};

// The variance in two passes, or an undefined tensor if that is not accurate.
Tensor plain_variance(const Tensor& x, const Dims& dims, const ReductionShapes& r, double divisor) {
  const Tensor center = mean(x.detach(), dims, true);
  Tensor y = reduce_to(ReduceOp::sum_of_squares, x.detach() - center, r.kept, r.result) / divisor, pivot;
  if (!kernel::all_well_conditioned(center.array(), y.array())) {
    if (r.count == 0 || divisor == 0) return {};
    const ConstantGroups constant(x, r);
    if (!kernel::all_well_conditioned(masked_fill(center.reshape(r.result), constant.mask, 0).array(),
                                      masked_fill(y, constant.mask, 1).array())) {
      return {};
    }
    y = masked_fill(y, constant.mask, 0);
    pivot = where(constant.mask, constant.value, 0).reshape(r.kept);
  }
  return record("var", y, {x}, save(x, pivot), [dims, divisor, kept = r.kept](const Context& c) {
    const Tensor z = c.saved(1).defined() ? c.saved(0) - c.saved(1) : c.saved(0);
    return (z - mean(z, dims, true)) * (c.grad().reshape(kept) * (2 / divisor));
  });
}

// The sum of |x|^p, unrecorded.
Tensor sum_of_powers(const Tensor& x, double p, const Shape& kept, const Shape& result) {
  if (p == 2) return reduce_to(ReduceOp::sum_of_squares, x, kept, result);
  return reduce_to(ReduceOp::sum, pow(abs(x.detach()), p), kept, result);
}

// The derivative of |x|^p / p, taken as 0 at 0.
Tensor power_slope(const Tensor& x, double p) {
  return p == 2 ? x : sign(x) * pow(where(x == 0, 1, abs(x)), p - 1);
}

// The norm of x over its largest magnitude, whose powers stay in range for any p, times that magnitude.
Tensor rescaled_norm(const Tensor& x, double p, const Dims& dims, const ReductionShapes& r) {
  const Tensor largest = reduce_to(ReduceOp::max, abs(x.detach()), r.kept, r.kept);
  const Tensor unit = where(isfinite(largest) & (largest > 0), largest, 1);
  const Tensor y = pow(sum_of_powers(x.detach() / unit, p, r.kept, r.kept), 1 / p) * unit;
  return record("norm", y.reshape(r.result), {x}, save(x, unit), [p, dims](const Context& c) {
    const Tensor z = c.saved(0) / c.saved(1), slope = power_slope(z, p);
    const Tensor total = sum(slope * z, dims, true), is_zero = total == 0;
    return slope *
           where(is_zero, 0, c.grad().reshape(total.shape()) * pow(where(is_zero, 1, total), 1 / p - 1));
  });
}

}  // namespace

Tensor sum(const Tensor& x, const Dims& dims, bool keepdim) {
  const ReductionShapes r("sum", x.shape(), dims, keepdim);
  return recorded_sum(x, r.kept, r.result);
}

Tensor sum_to_size(const Tensor& x, const Shape& shape) {
  if (!broadcasts_to(shape, x.shape()))
    fail("sum_to_size: shape ", shape, " doesn't broadcast to ", x.shape());
  if (shape == x.shape()) return x;
  Shape kept = shape;
  while (kept.size() < x.dim()) kept = kept.inserted(0, 1);
  return recorded_sum(x, kept, shape);
}

Tensor mean(const Tensor& x, const Dims& dims, bool keepdim) {
  if (!is_real(x.dtype())) return mean(promote_to_real(x), dims, keepdim);
  const ReductionShapes r("mean", x.shape(), dims, keepdim);
  Tensor y = reduce_to(ReduceOp::sum, x, r.kept, r.result) / r.count;
  if (!kernel::all_finite(y.array())) {  // the sum may have overflowed
    const double unit = 2 * static_cast<double>(std::bit_ceil(static_cast<std::uint64_t>(r.count)));
    y = where(isfinite(y), y, reduce_to(ReduceOp::sum, x.detach() / unit, r.kept, r.result) / r.count * unit);
  }
  return record("mean", y, {x}, [kept = r.kept, count = r.count](const Context& c) {
    return (c.grad() / count).reshape(kept).expand(c.input_shape(0));
  });
}

Tensor var(const Tensor& x, const Dims& dims, VarianceOptions options) {
  if (!is_real(x.dtype())) return var(promote_to_real(x), dims, options);
  const ReductionShapes r("var", x.shape(), dims, options.keepdim);
  const double divisor = variance_divisor(r, options);
  if (Tensor y = plain_variance(x, dims, r, divisor); y.defined()) return y;

  const Rescaled d = rescale_deviations(x.detach(), dims);
  const Tensor y = sum_of_powers(d.values, 2, r.kept, r.kept) / divisor * d.unit * d.unit;
  return record("var", y.reshape(r.result), {x}, save(x), [dims, divisor, kept = r.kept](const Context& c) {
    const Rescaled deviations = rescale_deviations(c.saved(0), dims);
    return deviations.values * (c.grad().reshape(kept) * (2 / divisor)) * deviations.unit;
  });
}

Tensor stddev(const Tensor& x, const Dims& dims, VarianceOptions options) {
  if (!is_real(x.dtype())) return stddev(promote_to_real(x), dims, options);
  const ReductionShapes r("stddev", x.shape(), dims, options.keepdim);
  const double divisor = variance_divisor(r, options);
  if (const Tensor variance = plain_variance(x, dims, r, divisor); variance.defined()) {
    if (kernel::all_moderate(variance.array())) return sqrt(variance);
    const Tensor is_constant = variance == 0;  // such data gets no gradient, rather than NaN
    return masked_fill(sqrt(masked_fill(variance, is_constant, 1)), is_constant, 0);
  }

  const Rescaled d = rescale_deviations(x.detach(), dims);
  const Tensor y = sqrt(sum_of_powers(d.values, 2, r.kept, r.kept) / divisor) * d.unit;
  return record("stddev", y.reshape(r.result), {x}, save(x),
                [dims, divisor, kept = r.kept](const Context& c) {
                  const Tensor z = rescale_deviations(c.saved(0), dims).values,
                               variance = sum(square(z), dims, true) / divisor;
                  const Tensor is_constant = variance == 0;  // such data gets no gradient, rather than NaN
                  return z * where(is_constant, 0,
                                   c.grad().reshape(kept) / divisor * rsqrt(where(is_constant, 1, variance)));
                });
}

Tensor logsumexp(const Tensor& x, const Dims& dims, bool keepdim) {
  if (!is_real(x.dtype())) return logsumexp(promote_to_real(x), dims, keepdim);
  const ReductionShapes r("logsumexp", x.shape(), dims, keepdim);
  const auto sum_of = [&](const Tensor& terms) { return reduce_to(ReduceOp::sum, terms, r.kept, r.kept); };
  const Tensor top = reduce_to(ReduceOp::max, x, r.kept, r.kept), shift = where(isfinite(top), top, 0);
  const Tensor terms = exp(x.detach() - shift), total = sum_of(terms);
  Tensor y = log(total) + shift;
  if (y.numel() > 0 && !(min(abs(y)).item() >= kernel::saturation)) {
    // A result near 0 would feel the rounding of 1 + the small terms.
    const Tensor is_top = x == shift;
    y = log1p(sum_of(where(is_top, 0, terms)) + (sum_of(is_top) - 1)) + shift;
  }
  return record("logsumexp", y.reshape(r.result), {x}, save(x, top, total), [dims](const Context& c) {
    // Not exp(x - y): beside a huge x, y has lost the logarithm of the sum.
    const Tensor weights = exp(c.saved(0) - c.saved(1));
    const Tensor divisor = is_grad_enabled() ? sum(weights, dims, true) : c.saved(2);
    return weights * (c.grad().reshape(divisor.shape()) / divisor);
  });
}

Tensor norm(const Tensor& x, double p, const Dims& dims, bool keepdim) {
  real_dtype("norm", {x});
  if (!(p > 0)) fail("norm: expected a positive p, got ", p);
  const ReductionShapes r("norm", x.shape(), dims, keepdim);
  if (std::isinf(p)) return extremum("norm", ReduceOp::max, abs(x), dims, keepdim);
  if (p == 1) return recorded_sum(abs(x), r.kept, r.result);
  constexpr double largest_plain_p = 16;  // the gradient multiplies the rounding error of y by p
  if (p < 1 || p > largest_plain_p) return rescaled_norm(x, p, dims, r);
  const Tensor total = sum_of_powers(x, p, r.kept, r.result);
  Tensor is_zero;
  if (!kernel::all_moderate(total.array())) {
    const ConstantGroups constant(x, r);
    is_zero = constant.mask & (constant.value == 0);
    if (!kernel::all_moderate(masked_fill(total, is_zero, 1).array())) return rescaled_norm(x, p, dims, r);
  }
  const Tensor y = pow(total, 1 / p);
  return record("norm", y, {x}, save(x, y, is_zero), [p, kept = r.kept](const Context& c) {
    const auto unless_zero = [&](const Tensor& z, int other) {
      return c.saved(2).defined() ? masked_fill(z, c.saved(2), other) : z;
    };
    return power_slope(c.saved(0), p) *
           unless_zero(c.grad() / pow(unless_zero(c.saved(1), 1), p - 1), 0).reshape(kept);
  });
}

Tensor amax(const Tensor& x, const Dims& dims, bool keepdim) {
  return extremum("amax", ReduceOp::max, x, dims, keepdim);
}
Tensor amin(const Tensor& x, const Dims& dims, bool keepdim) {
  return extremum("amin", ReduceOp::min, x, dims, keepdim);
}
Tensor max(const Tensor& x) { return extremum("max", ReduceOp::max, x, {}, false); }
Tensor min(const Tensor& x) { return extremum("min", ReduceOp::min, x, {}, false); }
ValuesAndIndices max(const Tensor& x, int64_t dim, bool keepdim) {
  return extremum_with_indices("max", ReduceOp::max, x, dim, keepdim);
}
ValuesAndIndices min(const Tensor& x, int64_t dim, bool keepdim) {
  return extremum_with_indices("min", ReduceOp::min, x, dim, keepdim);
}

Tensor argmax(const Tensor& x, std::optional<int64_t> dim, bool keepdim) {
  return arg_extremum("argmax", ReduceOp::max, x, dim, keepdim);
}

Tensor argmin(const Tensor& x, std::optional<int64_t> dim, bool keepdim) {
  return arg_extremum("argmin", ReduceOp::min, x, dim, keepdim);
}

Tensor any(const Tensor& x, const Dims& dims, bool keepdim) {
  return reduce_booleans("any", ReduceOp::max, x, dims, keepdim);
}
Tensor all(const Tensor& x, const Dims& dims, bool keepdim) {
  return reduce_booleans("all", ReduceOp::min, x, dims, keepdim);
}

}  // namespace gradus
