// Reductions and their gradients.
#include <gradus/autograd/ops/reductions.hpp>

#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/indexing.hpp>
#include <gradus/autograd/ops/math.hpp>
#include <gradus/autograd/ops/support.hpp>
#include <gradus/lib/kernels/reduce.hpp>

#include <algorithm>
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
  const ReductionShapes r("mean", x.shape(), dims, keepdim);
  return recorded_sum(promote_to_real(x), r.kept, r.result) / r.count;
}

Tensor var(const Tensor& x, const Dims& dims, VarianceOptions options) {
  const ReductionShapes r("var", x.shape(), dims, options.keepdim);
  if (!is_real(x.dtype())) return var(promote_to_real(x), dims, options);
  const double divisor = std::max(0.0, static_cast<double>(r.count) - options.correction);
  const Tensor values = x.detach(), deviations = values - mean(values, dims, true);
  const Tensor y = reduce_to(ReduceOp::sum_of_squares, deviations, r.kept, r.result) / divisor;
  return record("var", y, {x}, save(x), [dims, divisor, kept = r.kept](const Context& c) {
    return (c.saved(0) - mean(c.saved(0), dims, true)) * (c.grad().reshape(kept) * (2 / divisor));
  });
}

Tensor stddev(const Tensor& x, const Dims& dims, VarianceOptions options) {
  const Tensor variance = var(x, dims, options), y = sqrt(variance.detach());
  return record("stddev", y, {variance}, save(y), [](const Context& c) {
    const Tensor flat = c.saved(0) == 0;  // constant data gets no gradient, rather than NaN
    return where(flat, 0, c.grad() / (2 * where(flat, 1, c.saved(0))));
  });
}

Tensor logsumexp(const Tensor& x, const Dims& dims, bool keepdim) {
  if (!is_real(x.dtype())) return logsumexp(promote_to_real(x), dims, keepdim);
  const ReductionShapes r("logsumexp", x.shape(), dims, keepdim);
  const Tensor y = [&] {
    const NoGrad guard;
    const Tensor top = reduce_to(ReduceOp::max, x, r.kept, r.kept), shift = where(isfinite(top), top, 0);
    return (log(recorded_sum(exp(x - shift), r.kept, r.kept)) + shift).reshape(r.result);
  }();
  return record("logsumexp", y, {x}, save(x, y), [kept = r.kept](const Context& c) {
    return c.grad().reshape(kept) * exp(c.saved(0) - c.saved(1).reshape(kept));
  });
}

Tensor norm(const Tensor& x, double p, const Dims& dims, bool keepdim) {
  real_dtype("norm", {x});
  if (!(p > 0)) fail("norm: expected a positive p, got ", p);
  const ReductionShapes r("norm", x.shape(), dims, keepdim);
  if (std::isinf(p)) return extremum("norm", ReduceOp::max, abs(x), dims, keepdim);
  if (p == 1) return recorded_sum(abs(x), r.kept, r.result);
  const Tensor y = pow(p == 2 ? reduce_to(ReduceOp::sum_of_squares, x, r.kept, r.result)
                              : recorded_sum(pow(abs(x.detach()), p), r.kept, r.result),
                       1 / p);
  return record("norm", y, {x}, save(x, y), [p, kept = r.kept](const Context& c) {
    const Tensor &z = c.saved(0), length = c.saved(1).reshape(kept), g = c.grad().reshape(kept);
    const Tensor scale = where(length == 0, 0, g / pow(where(length == 0, 1, length), p - 1));
    return p == 2 ? z * scale : sign(z) * pow(where(z == 0, 1, abs(z)), p - 1) * scale;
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
