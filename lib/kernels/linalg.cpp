// Decompositions and solvers, as calls to LAPACK.
#include <gradus/lib/kernels/linalg.hpp>

#include <gradus/lib/kernels/loop.hpp>
#include <gradus/lib/kernels/matmul/blas.hpp>

#include <algorithm>
#include <complex>

#include <xtensor-blas/xblas_config.hpp>

// The layer of xtensor-blas that takes the workspace from its caller. The one above it trusts rounded sizes.
#include <xflens/cxxblas/cxxblas.cxx>      // NOLINT(bugprone-suspicious-include)
#include <xflens/cxxlapack/cxxlapack.cxx>  // NOLINT(bugprone-suspicious-include)

namespace gradus::kernel {
namespace {

// A count that has overflowed inside LAPACK comes back negative.
int lapack_count(double count, const Shape& matrix_shape) {
  if (count < 0 || count > std::numeric_limits<int>::max())
    fail("linalg: a matrix of shape ", matrix_shape, " is too large for LAPACK's 32-bit sizes");
  return static_cast<int>(count);
}

Array column_major(int64_t rows, int64_t cols, DType dtype) {
  lapack_count(static_cast<double>(rows) * cols, {rows, cols});
  return Array({cols, rows}, dtype).transpose(0, 1);
}

Array column_major_copy(const Array& matrix) {
  Array result = column_major(matrix.shape()[0], matrix.shape()[1], matrix.dtype());
  copy(result, matrix);
  return result;
}

// Calls routine(work, its size, integer work, its size) to ask for those sizes, and again to do the job.
// Returns whether that succeeded.
template <class T, class Routine>
bool call_with_workspace(const Shape& matrix_shape, const Routine& routine) {
  T reported = 0;
  int integer_count = 0;
  routine(&reported, -1, &integer_count, -1);
  const int count = lapack_count(workspace_size(reported), matrix_shape);
  const pool::Scratch<T> work(count);
  const pool::Scratch<int> integer_work(integer_count);
  const SerialBlas serial;
  return routine(work.data(), count, integer_work.data(), integer_count) == 0;
}

// For each row of a column-major matrix, a power of two that brings it near enough to 1 that the ratio of two
// rows is a normal number. It is 1 for ordinary rows, and never makes an element underflow.
template <class T>
void find_row_scales(T* scales, const T* a, int64_t n) {
  using Limits = std::numeric_limits<T>;
  constexpr int safe_exponent = Limits::max_exponent / 2 - 4;
  pool::Vector<T> largest(n, 0), smallest(n, Limits::max());
  for (const T* column = a; column < a + n * n; column += n) {
    for (int64_t row = 0; row < n; ++row) {
      const T size = std::abs(column[row]);
      largest[row] = std::max(largest[row], size);
      smallest[row] = std::min(smallest[row], size > 0 ? size : Limits::max());
    }
  }
  for (int64_t row = 0; row < n; ++row) {
    const int exponent = largest[row] > 0 ? std::ilogb(largest[row]) : 0;
    const int wanted = std::clamp(exponent, -safe_exponent, safe_exponent) - exponent;
    const int lowest = std::min(0, Limits::min_exponent - std::ilogb(smallest[row]));
    scales[row] = std::ldexp(T{1}, std::max(wanted, lowest));
  }
}

template <class T>
void scale_rows(const Array& column_major_matrix, const T* scales) {
  const int64_t rows = column_major_matrix.shape()[0];
  T* column = column_major_matrix.data<T>();
  for (int64_t col = 0; col < column_major_matrix.shape()[1]; ++col, column += rows) {
    for (int64_t row = 0; row < rows; ++row) column[row] *= scales[row];
  }
}

}  // namespace

// Unlike the routines below, getrf doesn't scale huge and tiny matrices itself.
LuFactors::LuFactors(const Array& a)
    : factors_(column_major_copy(a)),
      pivots_({a.shape()[0]}, DType::i64),
      row_scales_({a.shape()[0]}, a.dtype()) {
  const auto n = static_cast<int>(a.shape()[0]);
  if (n == 0) return;
  with_real_type(a.dtype(), [&]<class T>(T) {
    find_row_scales(row_scales_.data<T>(), factors_.data<T>(), n);
    scale_rows(factors_, row_scales_.data<T>());
    const SerialBlas serial;
    singular_ = cxxlapack::getrf(n, n, factors_.data<T>(), n, pivots_.data<int>()) != 0;
  });
}

Array LuFactors::solve(const Array& b, bool transposed) const {
  const Array x = column_major_copy(b);
  if (x.numel() == 0) return x.contiguous();
  const auto n = static_cast<int>(b.shape()[0]), columns = static_cast<int>(b.shape()[1]);
  with_real_type(b.dtype(), [&]<class T>(T) {
    if (!transposed) scale_rows(x, row_scales_.data<T>());
    const SerialBlas serial;
    cxxlapack::getrs(transposed ? 'T' : 'N', n, columns, factors_.data<T>(), n, pivots_.data<int>(),
                     x.data<T>(), n);
    if (transposed) scale_rows(x, row_scales_.data<T>());
  });
  return x.contiguous();
}

Array least_squares(const Array& a, const Array& b) {
  const int64_t m = a.shape()[0], n = a.shape()[1], k = b.shape()[1], longer = std::max(m, n);
  const Array factors = column_major_copy(a), x = column_major(longer, k, a.dtype());
  fill(x, 0);
  if (a.numel() > 0 && k > 0) {
    copy(x.narrow(0, 0, m), b);
    with_real_type(a.dtype(), [&]<class T>(T) {
      const pool::Scratch<T> singular_values(std::min(m, n));
      const T cutoff = std::numeric_limits<T>::epsilon() * longer;
      const auto gelsd = [&](T* work, int size, int* integer_work, int /*its_size*/) {
        int rank = 0;
        return cxxlapack::gelsd<int>(m, n, k, factors.data<T>(), m, x.data<T>(), longer,
                                     singular_values.data(), cutoff, rank, work, size, integer_work);
      };
      if (!call_with_workspace<T>(a.shape(), gelsd))
        fail("lstsq: the singular value decomposition did not converge");
    });
  }
  return x.narrow(0, 0, n).copy(a.dtype());
}

void eigh(const Array& values, const Array& vectors, const Array& a) {
  const int64_t n = a.shape()[0];
  if (n == 0) return;
  lapack_count(1 + 6.0 * n + 2.0 * n * n, a.shape());  // syevd's workspace
  const Array matrix = column_major_copy(a);
  with_real_type(a.dtype(), [&]<class T>(T) {
    const auto syevd = [&](T* work, int size, int* integer_work, int integer_size) {
      return cxxlapack::syevd<int>('V', 'L', n, matrix.data<T>(), n, values.data<T>(), work, size,
                                   integer_work, integer_size);
    };
    if (!call_with_workspace<T>(a.shape(), syevd)) fail("eigh: the iteration did not converge");
  });
  copy(vectors, matrix);
}

Array orthonormalize(const Array& a) {
  Array q = column_major_copy(a);
  const auto n = static_cast<int>(a.shape()[0]);
  if (n == 0) return q;
  with_real_type(a.dtype(), [&]<class T>(T) {
    const pool::Scratch<T> reflectors(n);
    call_with_workspace<T>(a.shape(), [&](T* work, int size, int* /*unused*/, int /*unused*/) {
      return cxxlapack::geqrf(n, n, q.data<T>(), n, reflectors.data(), work, size);
    });
    call_with_workspace<T>(a.shape(), [&](T* work, int size, int* /*unused*/, int /*unused*/) {
      return cxxlapack::orgqr(n, n, n, q.data<T>(), n, reflectors.data(), work, size);
    });
  });
  return q.contiguous();
}

}  // namespace gradus::kernel
