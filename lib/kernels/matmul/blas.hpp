#pragma once

#include <gradus/lib/kernels/matmul/matrix.hpp>

namespace gradus::kernel {

/// Keeps OpenBLAS on the calling thread for a scope, because its own threading changes the bits. Put it
/// around the BLAS or LAPACK calls alone: it doesn't nest, and ops inside it would see one OpenMP thread.
class SerialBlas {
 public:
  SerialBlas();
  SerialBlas(const SerialBlas&) = delete;
  SerialBlas& operator=(const SerialBlas&) = delete;
  ~SerialBlas();

 private:
  int openmp_threads_ = 1;
};

/// Whether OpenBLAS is the faster way to this product, and can address its operands.
template <class T>
bool blas_suits(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b);

/// c = a b, or c += a b, as single-threaded OpenBLAS calls on blocks that the shape fixes.
template <class T>
void blas_product(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b, bool accumulate);

}  // namespace gradus::kernel
