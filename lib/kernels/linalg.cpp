#include <gradus/lib/core/xtensor_headers.hpp>
#include <gradus/lib/kernels/linalg.hpp>
#include <gradus/lib/kernels/loop.hpp>
#include <gradus/lib/kernels/matmul/blas.hpp>

#include <xtensor-blas/xblas.hpp>  // defines what xlapack.hpp needs
#include <xtensor-blas/xlapack.hpp>

#include <limits>

namespace gradus::kernel {
namespace {

void check_lapack_size(const Shape& shape) {
  if (shape.numel() > std::numeric_limits<int>::max()) {
    fail("linalg: a matrix of shape ", shape, " is too large for LAPACK's 32-bit sizes");
  }
}

Array column_major_copy(const Array& matrix) {
  check_lapack_size(matrix.shape());
  return matrix.transpose(0, 1).copy(matrix.dtype()).transpose(0, 1);
}

/// A column-major matrix for LAPACK to overwrite, and the same elements as an Array.
template <class T>
struct LapackMatrix {
  LapackMatrix(int64_t rows, int64_t cols) {
    check_lapack_size({rows, cols});
    elements.resize({static_cast<std::size_t>(rows), static_cast<std::size_t>(cols)});
    array = Array::borrow(elements.data(), {rows, cols}, {1, rows}, dtype_of<T>);
  }
  explicit LapackMatrix(const Array& source) : LapackMatrix(source.shape()[0], source.shape()[1]) {
    copy(array, source);
  }

  xt::xtensor<T, 2, xt::layout_type::column_major> elements;
  Array array;
};

template <class T>
auto lapack_vector(int64_t size) {
  return xt::xtensor<T, 1, xt::layout_type::column_major>::from_shape({static_cast<std::size_t>(size)});
}

}  // namespace

LuFactors::LuFactors(const Array& a) : factors_(column_major_copy(a)), pivots_({a.shape()[0]}, DType::i64) {
  const auto n = static_cast<int>(a.shape()[0]);
  const SerialBlas serial;
  singular_ = n > 0 && with_real_type(a.dtype(), [&]<class T>(T) {
                return cxxlapack::getrf(n, n, factors_.data<T>(), n, pivots_.data<int>()) != 0;
              });
}

Array LuFactors::solve(const Array& b, bool transposed) const {
  const Array x = column_major_copy(b);
  if (x.numel() == 0) return x.contiguous();
  const auto n = static_cast<int>(b.shape()[0]), columns = static_cast<int>(b.shape()[1]);
  const SerialBlas serial;
  with_real_type(b.dtype(), [&]<class T>(T) {
    cxxlapack::getrs(transposed ? 'T' : 'N', n, columns, factors_.data<T>(), n, pivots_.data<int>(),
                     x.data<T>(), n);
  });
  return x.contiguous();
}

Array least_squares(const Array& a, const Array& b) {
  const int64_t m = a.shape()[0], n = a.shape()[1], k = b.shape()[1];
  return with_real_type(a.dtype(), [&]<class T>(T) {
    LapackMatrix<T> factors(a), x(std::max(m, n), k);
    fill(x.array, 0);
    if (a.numel() > 0 && k > 0) {
      copy(x.array.narrow(0, 0, m), b);
      auto singular_values = lapack_vector<T>(std::min(m, n));
      const double cutoff = std::numeric_limits<T>::epsilon() * std::max(m, n);
      int rank = 0;
      const SerialBlas serial;
      if (xt::lapack::gelsd(factors.elements, x.elements, singular_values, rank, cutoff) != 0) {
        fail("lstsq: the singular value decomposition did not converge");
      }
    }
    return x.array.narrow(0, 0, n).copy(a.dtype());
  });
}

void eigh(const Array& values, const Array& vectors, const Array& a) {
  const int64_t n = a.shape()[0];
  if (n <= 1) {
    copy(values, a.reshape({n}));
    fill(vectors, 1);
    return;
  }
  with_real_type(a.dtype(), [&]<class T>(T) {
    LapackMatrix<T> matrix(a);
    auto eigenvalues = lapack_vector<T>(n);
    const SerialBlas serial;
    if (xt::lapack::syevd(matrix.elements, 'V', 'L', eigenvalues) != 0)
      fail("eigh: the iteration did not converge");
    copy(values, Array::borrow(eigenvalues.data(), {n}, {1}, a.dtype()));
    copy(vectors, matrix.array);
  });
}

Array orthonormalize(const Array& a) {
  return with_real_type(a.dtype(), [&]<class T>(T) {
    LapackMatrix<T> matrix(a);
    if (a.numel() <= 1) {
      fill(matrix.array, 1);
    } else {
      auto reflectors = lapack_vector<T>(a.shape()[0]);
      const SerialBlas serial;
      xt::lapack::geqrf(matrix.elements, reflectors);
      xt::lapack::orgqr(matrix.elements, reflectors);
    }
    return matrix.array.copy(a.dtype());
  });
}

}  // namespace gradus::kernel
