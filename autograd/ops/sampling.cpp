#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/math.hpp>
#include <gradus/autograd/ops/sampling.hpp>
#include <gradus/autograd/ops/sequences.hpp>
#include <gradus/autograd/ops/sorting.hpp>
#include <gradus/autograd/ops/support.hpp>
#include <gradus/lib/dropout.hpp>
#include <gradus/lib/parallel.hpp>

#include <algorithm>
#include <cmath>

namespace gradus {
namespace {

using namespace ops;

/// Inverts each row's cumulative distribution. `weights` is a matrix of checked f64 values.
Tensor draw_with_replacement(const Tensor& weights, int64_t count, Generator& generator) {
  const int64_t rows = weights.size(0), classes = weights.size(1);
  const Tensor cumulative = cumsum(weights, 1);
  Tensor drawn = empty({rows, count}, DType::i64);
  const Generator start = generator.take(drawn.numel());
  parallel_ranges(drawn.numel(), 200, [&](int64_t begin, int64_t end) {
    Generator own = start;
    own.take(begin);
    for (int64_t i = begin; i < end; ++i) {
      const double* row = cumulative.array().data<double>() + i / count * classes;
      const double point =
          (1 - own.uniform()) * row[classes - 1];  // above 0, so a weight of 0 is never picked
      drawn.array().data<int64_t>()[i] = std::lower_bound(row, row + classes, point) - row;
    }
  });
  return drawn;
}

/// Dropout is linear and its own adjoint. The mask follows the elements in `order`, from the outermost
/// dimension.
Tensor drop(const Tensor& x, double p, const Generator& generator, const Dims& order) {
  const Array source = x.array().permute(order).contiguous();
  const Array result(source.shape(), x.dtype());
  kernel::dropout(result, source, p, generator);
  Dims inverse = order;
  for (int64_t i = 0; i < order.size(); ++i) inverse[order[i]] = i;
  return record("dropout", Tensor(result.permute(inverse)), {x},
                [=](const Context& c) { return drop(c.grad(), p, generator, order); });
}

}  // namespace

Tensor multinomial(const Tensor& weights, int64_t num_samples, bool replacement, Generator& generator) {
  real_dtype("multinomial", {weights});
  if (weights.dim() < 1 || weights.dim() > 2 || weights.size(-1) == 0) {
    fail("multinomial: expected weights of shape [classes] or [rows, classes], got ", weights.shape());
  }
  if (num_samples < 1) fail("multinomial: expected a positive number of samples, got ", num_samples);
  if (weights.dim() == 1) return multinomial(weights.unsqueeze(0), num_samples, replacement, generator)[0];
  if (weights.size(0) == 0) return empty({0, num_samples}, DType::i64);

  const Tensor wide = weights.detach().to(DType::f64), totals = sum(wide, 1, true);
  if (!(min(wide).item() >= 0 && std::isfinite(max(totals).item()))) {
    fail("multinomial: expected finite weights of at least 0");
  }
  if (min(totals).item() == 0) fail("multinomial: expected a positive weight in every row");
  if (replacement || num_samples == 1) return draw_with_replacement(wide / totals, num_samples, generator);

  // A race in which each class arrives after an exponential time, at its own rate.
  const Tensor speeds = log(wide) - log(-log1p(-rand(wide.shape(), generator, DType::f64)));
  if (num_samples <= wide.size(1)) {
    const auto [fastest, drawn] = topk(speeds, num_samples, 1);
    if (min(fastest).item() > -INFINITY) return drawn;
  }
  fail("multinomial: can't draw ", num_samples, " samples without replacement from fewer positive weights");
}

Tensor randperm(int64_t n, Generator& generator) {
  if (n < 0) fail("randperm: expected a size of at least 0, got ", n);
  Tensor order = arange(n);
  auto* values = order.array().data<int64_t>();
  for (int64_t i = n - 1; i > 0; --i) std::swap(values[i], values[generator.below(i + 1)]);
  return order;
}

Tensor bernoulli(const Tensor& probabilities, Generator& generator) {
  const DType dtype = real_dtype("bernoulli", {probabilities});
  const Tensor p = probabilities.detach();
  if (p.numel() > 0 && !(min(p).item() >= 0 && max(p).item() <= 1)) {
    fail("bernoulli: expected probabilities in [0, 1], got values from ", min(p).item(), " to ",
         max(p).item());
  }
  return (rand(p.shape(), generator, dtype) < p).to(dtype);
}

Tensor dropout(const Tensor& x, double p, bool training, Generator& generator) {
  real_dtype("dropout", {x});
  if (!(p >= 0 && p <= 1)) fail("dropout: expected a probability in [0, 1], got ", p);
  if (!training || p == 0) return x;
  return drop(x, p, generator.take(ceil_div(x.numel(), kernel::dropout_block)), x.array().memory_order());
}

}  // namespace gradus
