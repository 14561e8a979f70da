// eye, linspace and cumsum.
#include <gradus/autograd/ops/sequences.hpp>
#include <gradus/autograd/ops/support.hpp>
#include <gradus/lib/kernels/scan.hpp>

#include <cmath>

namespace gradus {
namespace {

Tensor prefix_sum(const Tensor& x, int64_t dim, bool reverse) {
  const Tensor y = empty_like(x);
  kernel::prefix_sum(y.array(), x.array(), dim, reverse);
  return ops::record("cumsum", y, {x},
                     [=](const ops::Context& c) { return prefix_sum(c.grad(), dim, !reverse); });
}

}  // namespace

Tensor eye(int64_t n, DType dtype) { return eye(n, n, dtype); }

Tensor eye(int64_t rows, int64_t cols, DType dtype) {
  if (rows < 0 || cols < 0) fail("eye: expected sizes of at least 0, got ", rows, " and ", cols);
  Tensor y = zeros({rows, cols}, dtype);
  kernel::fill(y.array().view({std::min(rows, cols)}, {cols + 1}), 1);
  return y;
}

Tensor linspace(double start, double end, int64_t steps, DType dtype) {
  if (steps < 0) fail("linspace: expected at least 0 steps, got ", steps);
  const Tensor y = empty({steps}, is_real(dtype) ? dtype : DType::f64);
  const auto gaps = static_cast<double>(steps - 1);
  double step = 0;  // the two ends need none
  if (steps > 2) step = std::isinf(end - start) ? end / gaps - start / gaps : (end - start) / gaps;
  // Each half counts from its own end, so that both ends are exact.
  const int64_t second = steps / 2, first = steps - second;
  kernel::fill_ramp(y.array().narrow(0, 0, first), start, step);
  kernel::fill_ramp(y.array().narrow(0, first, second), end, step, 1 - second);
  return y.to(dtype);
}

Tensor cumsum(const Tensor& x, int64_t dim) {
  dim = wrap_dim("cumsum", dim, x.shape());
  const Tensor terms = x.dtype() == DType::boolean ? x.to(DType::i64) : x;
  return x.dim() == 0 ? terms.clone() : prefix_sum(terms, dim, false);
}

}  // namespace gradus
