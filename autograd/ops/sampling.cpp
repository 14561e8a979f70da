// multinomial, randperm, bernoulli and dropout.
#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/math.hpp>
#include <gradus/autograd/ops/sampling.hpp>
#include <gradus/autograd/ops/sorting.hpp>
#include <gradus/autograd/ops/support.hpp>
#include <gradus/lib/kernels/nn/dropout.hpp>
#include <gradus/lib/runtime/parallel.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace gradus {
namespace {

using namespace ops;

/// Inverts the cumulative distribution of one row.
template <class T>
void draw_from(std::span<const T> weights, std::span<int64_t> drawn, Generator generator) {
  const pool::Scratch<double> cumulative(std::ssize(weights));
  double* end = std::inclusive_scan(weights.begin(), weights.end(), cumulative.data(), std::plus(), 0.0);
  for (int64_t& index : drawn) {
    // Above 0, so that a weight of 0 is never picked.
    const double point =
        std::max((1 - generator.uniform()) * end[-1], std::numeric_limits<double>::denorm_min());
    index = std::lower_bound(cumulative.data(), end, point) - cumulative.data();
  }
}

Tensor draw_with_replacement(const Tensor& weights, int64_t count, Generator& generator) {
  const int64_t rows = weights.size(0), classes = weights.size(1);
  Tensor drawn = empty({rows, count}, DType::i64);
  const Generator start = generator.take(drawn.numel());
  with_real_type(weights.dtype(), [&]<class T>(T) {
    parallel_for(rows, rows * (8 * classes + 200 * count), [&](int64_t row) {
      Generator own = start;
      own.take(row * count);
      draw_from(weights.values<T>().subspan(row * classes, classes),
                std::span(drawn.array().data<int64_t>() + row * count, count), own);
    });
  });
  return drawn;
}

/// Dropout is linear and its own adjoint. The mask follows the elements in `order`, outermost first.
Tensor apply_dropout(const Tensor& x, double p, const Generator& generator, const Dims& order) {
  const Array source = x.array().permute(order).contiguous();
  const Array result(source.shape(), x.dtype());
  kernel::dropout(result, source, p, generator);
  return record("dropout", Tensor(result.permute(inverse_permutation(order))), {x},
                [=](const Context& c) { return apply_dropout(c.grad(), p, generator, order); });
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

  const Tensor rows = weights.detach().contiguous(), totals = sum(rows, 1);
  if (!(min(rows).item() >= 0 && std::isfinite(max(totals).item()))) {
    fail("multinomial: expected finite weights of at least 0");
  }
  if (min(totals).item() == 0) fail("multinomial: expected a positive weight in every row");
  if (replacement || num_samples == 1) return draw_with_replacement(rows, num_samples, generator);

  // A race in which each class arrives after an exponential time, at its own rate.
  const Tensor speeds = log(rows.to(DType::f64)) - log(-log1p(-rand(rows.shape(), generator, DType::f64)));
  if (num_samples <= rows.size(1)) {
    const auto [fastest, drawn] = topk(speeds, num_samples, 1);
    if (min(fastest).item() > -INFINITY) return drawn;
  }
  fail("multinomial: can't draw ", num_samples, " samples without replacement from fewer positive weights");
}

Tensor randperm(int64_t n, Generator& generator) {
  if (n < 0) fail("randperm: expected a size of at least 0, got ", n);
  Tensor order = empty({n}, DType::i64);
  const std::span values(order.array().data<int64_t>(), n);
  std::iota(values.begin(), values.end(), 0);  // on the thread that will shuffle them
  generator.shuffle(values);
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
  return apply_dropout(x, p, generator.take(ceil_div(x.numel(), kernel::dropout_block)),
                       x.array().memory_order());
}

}  // namespace gradus
