// The checks and gradients of solve, lstsq and eigh.
#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/linalg.hpp>
#include <gradus/autograd/ops/matmul.hpp>
#include <gradus/autograd/ops/reductions.hpp>
#include <gradus/autograd/ops/sequences.hpp>
#include <gradus/autograd/ops/support.hpp>
#include <gradus/lib/kernels/linalg.hpp>

namespace gradus::linalg {
namespace {

using namespace ops;

Tensor transposed(const Tensor& matrix) { return matrix.transpose(0, 1); }

void check_square(const char* op, const Tensor& a) {
  if (a.dim() != 2 || a.size(0) != a.size(1)) fail(op, ": expected a square matrix, got shape ", a.shape());
}

void check_finite(const char* op, const Tensor& x) {
  if (all(isfinite(x)).item() == 0) fail(op, ": expected finite elements, got an infinity or a NaN");
}

void check_system(const char* op, const Tensor& a, const Tensor& b) {
  real_dtype(op, {a, b});
  if (a.dim() != 2 || b.dim() < 1 || b.dim() > 2 || b.size(0) != a.size(0)) {
    fail(op, ": expected a matrix and a vector or matrix with as many rows, got shapes ", a.shape(), " and ",
         b.shape());
  }
  check_finite(op, a);
}

/// The rows of `packed` are those of the eigenvectors, then the eigenvalues.
Eigensystem unpack_eigensystem(const Tensor& packed) { return {packed[-1], packed.slice(0, 0, -1)}; }

}  // namespace

Tensor solve(const Tensor& a, const Tensor& b) {
  check_square("solve", a);
  check_system("solve", a, b);
  if (b.dim() == 1) return solve(a, b.unsqueeze(1)).squeeze(1);
  const kernel::LuFactors factors(a.array());
  if (factors.is_singular()) fail("solve: the matrix is singular; lstsq() takes such a one");
  const Tensor x(factors.solve(b.array(), false));
  return record("solve", x, {a, b}, save(a, x), [factors](const Context& c) {
    const Tensor for_b = is_grad_enabled() ? solve(transposed(c.saved(0)), c.grad())
                                           : Tensor(factors.solve(c.grad().array(), true));
    if (c.needs(0)) c.send(0, matmul(-for_b, transposed(c.saved(1))));
    if (c.needs(1)) c.send(1, for_b);
  });
}

Tensor lstsq(const Tensor& a, const Tensor& b) {
  check_system("lstsq", a, b);
  check_finite("lstsq", b);
  if (b.dim() == 1) return lstsq(a, b.unsqueeze(1)).squeeze(1);
  const Tensor x(kernel::least_squares(a.array(), b.array()));
  // x = a^+ b, differentiated at constant rank (Golub and Pereyra, 1973).
  return record("lstsq", x, {a, b}, save(a, b, x), [](const Context& c) {
    const Tensor &matrix = c.saved(0), &solution = c.saved(2);
    const Tensor for_b = lstsq(transposed(matrix), c.grad());
    if (c.needs(1)) c.send(1, for_b);
    if (!c.needs(0)) return;
    const Tensor residual = c.saved(1) - matmul(matrix, solution);
    const Tensor unreached = c.grad() - matmul(transposed(matrix), for_b);
    c.send(0, matmul(residual, transposed(lstsq(matrix, for_b))) +
                  matmul(lstsq(transposed(matrix), solution), transposed(unreached)) -
                  matmul(for_b, transposed(solution)));
  });
}

Eigensystem eigh(const Tensor& a) {
  check_square("eigh", a);
  const int64_t n = a.size(0);
  const Tensor packed = empty({n + 1, n}, real_dtype("eigh", {a}));
  check_finite("eigh", a);
  kernel::eigh(packed.array().select(0, n), packed.array().narrow(0, 0, n), a.array());
  return unpack_eigensystem(record("eigh", packed, {a}, save(packed), [n](const Context& c) {
    const auto [values, vectors] = unpack_eigensystem(c.saved(0));
    const auto [for_values, for_vectors] = unpack_eigensystem(c.grad());
    const Tensor rotation = matmul(transposed(vectors), for_vectors),
                 skew = (rotation - transposed(rotation)) / 2;
    const Tensor gaps = values - values.unsqueeze(1);
    // Equal eigenvalues do no harm while nothing depends on their eigenvectors.
    const Tensor inner =
        skew / where((gaps == 0) & (skew == 0), 1, gaps) + eye(n, values.dtype()) * for_values;
    return matmul(matmul(vectors, inner), transposed(vectors));
  }));
}

}  // namespace gradus::linalg
