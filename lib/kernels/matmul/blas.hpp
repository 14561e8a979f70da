// OpenBLAS, always on the calling thread: gradus's own threads share out the work.
#pragma once

#include <gradus/lib/kernels/matmul/tile.hpp>
#include <gradus/lib/runtime/cached.hpp>
#include <gradus/lib/runtime/system.hpp>

#include <optional>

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
  std::optional<os::GlobalLock> only_caller_;
};

enum class ProductBackend : std::uint8_t { tile = 1, blas };

/// The tile on the processors that it is tuned for, and the BLAS on the others. GRADUS_PRODUCTS=tile or blas
/// in the environment decides otherwise, and any other value is an Error.
ProductBackend choose_product_backend();

inline bool products_use_blas() {
  return cached([] { return choose_product_backend(); }) == ProductBackend::blas;
}

/// What multiply_tiles() does, as one call of gemm. Unlike the tile's, its bits depend on the size of `c`.
template <class T>
void blas_product(const Matrix<T>& c, const LeftFactor<T>& a, const Matrix<T>& b, const Epilogue<T>& epilogue,
                  const int64_t* c_rows = nullptr);

}  // namespace gradus::kernel
