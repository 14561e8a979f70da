// Products through xtensor-blas, and OpenBLAS's threads.
#include <gradus/lib/kernels/matmul/blas.hpp>

#include <gradus/lib/kernels/simd/target.hpp>

#include <climits>
#include <complex>
#include <cstdlib>

#include <omp.h>
#include <xtensor-blas/xblas_config.hpp>

// The layer of xtensor-blas that takes pointers and strides, so that no view is copied.
#include <xflens/cxxblas/cxxblas.cxx>  // NOLINT(bugprone-suspicious-include)

extern "C" {
int openblas_get_parallel();
int openblas_get_num_threads();
void openblas_set_num_threads(int count);
}

namespace gradus::kernel {
namespace {

// In the order of openblas_get_parallel()'s values.
enum class BlasBuild : std::uint8_t { serial, pthreads, openmp };

BlasBuild blas_build() { return static_cast<BlasBuild>(openblas_get_parallel()); }

int live_guards = 0, programs_blas_threads = 1;  // for the pthreads build

template <class T>
bool is_row_major(const Matrix<T>& m) {
  return m.col_stride == 1 && m.row_stride >= m.cols && m.row_stride <= INT_MAX;
}

// A factor as the BLAS takes it: where it lies if it is row-major or column-major, and otherwise a copy.
template <class T>
struct BlasFactor {
  BlasFactor(const LeftFactor<T>& factor, int64_t rows)
      : matrix(factor.first_segment(rows)),
        is_copied(!factor.is_matrix() || !(is_row_major(matrix) || is_row_major(matrix.t()))),
        copy(is_copied ? rows * factor.total_depth() : 0) {
    if (!is_copied) return;
    matrix = {copy.data(), rows, factor.total_depth()};
    gather(matrix, factor);
  }

  [[nodiscard]] cxxblas::Transpose layout() const {
    return is_row_major(matrix) ? cxxblas::NoTrans : cxxblas::Trans;
  }
  [[nodiscard]] int64_t leading_stride() const {
    return is_row_major(matrix) ? matrix.row_stride : matrix.col_stride;
  }

  Matrix<T> matrix;
  bool is_copied;
  pool::Scratch<T> copy;
};

}  // namespace

SerialBlas::SerialBlas() {
  switch (blas_build()) {
    // Each call asks OpenMP for the calling thread's own count. openblas_set_num_threads() must not be used:
    // in this build it frees buffers that other threads' calls are working in.
    case BlasBuild::openmp:
      openmp_threads_ = omp_get_max_threads();
      omp_set_num_threads(1);
      break;
    // There is only one count for the process, which is safe to change. The last guard restores it.
    case BlasBuild::pthreads: {
      const os::GlobalLock lock;
      const int count = openblas_get_num_threads();
      if (live_guards++ == 0 || count != 1) programs_blas_threads = count;
      openblas_set_num_threads(1);
      break;
    }
    // Calls share buffers without a lock unless it was built with USE_LOCKING, which it doesn't report.
    case BlasBuild::serial: only_caller_.emplace(); break;
  }
}

SerialBlas::~SerialBlas() {
  switch (blas_build()) {
    case BlasBuild::openmp: omp_set_num_threads(openmp_threads_); break;
    case BlasBuild::pthreads: {
      const os::GlobalLock lock;
      const bool set_by_program = openblas_get_num_threads() != 1;
      if (--live_guards == 0 && !set_by_program) openblas_set_num_threads(programs_blas_threads);
      break;
    }
    case BlasBuild::serial: break;
  }
}

ProductBackend choose_product_backend() {
  const char* variable = std::getenv("GRADUS_PRODUCTS");
  const std::string_view wanted = variable != nullptr ? variable : "";
  const bool is_tuned = simd_target() == SimdTarget::avx2 || simd_target() == SimdTarget::avx512;
  if (wanted == "tile" || (wanted.empty() && is_tuned)) return ProductBackend::tile;
  if (wanted != "blas" && !wanted.empty())
    fail("GRADUS_PRODUCTS is '", wanted, "', but must be blas or tile");
  return ProductBackend::blas;
}

template <class T>
void blas_product(const Matrix<T>& c, const LeftFactor<T>& a, const Matrix<T>& b, const Epilogue<T>& epilogue,
                  const int64_t* c_rows) {
  if (c.rows == 0 || c.cols == 0) return;
  if (std::max({c.rows, c.cols, b.rows}) > INT_MAX)
    fail("a product of ", Shape{c.rows, b.rows}, " and ", Shape{b.rows, c.cols},
         " is too large for the BLAS");
  const BlasFactor<T> left(a, c.rows), right(LeftFactor<T>::of(b), b.rows);
  // Rows that lie anywhere are computed side by side, and then put in their places.
  const bool scatters = c_rows != nullptr || !is_row_major(c);
  const pool::Scratch<T> space(scatters ? c.rows * c.cols : 0);
  const Matrix<T> result = scatters ? Matrix<T>{space.data(), c.rows, c.cols} : c;
  if (scatters && epilogue.accumulate) gather(result, {c.data, c.row_stride, c_rows, c.cols});
  {
    const SerialBlas serial;
    cxxblas::gemm<int>(cxxblas::RowMajor, left.layout(), right.layout(), c.rows, c.cols, b.rows, T{1},
                       left.matrix.data, left.leading_stride(), right.matrix.data, right.leading_stride(),
                       epilogue.accumulate ? T{1} : T{0}, result.data, result.row_stride);
  }
  apply_epilogue(result, epilogue.bias, epilogue.activation);
  for (int64_t row = 0; scatters && row < c.rows; ++row)
    std::copy_n(result.at(row), c.cols, c_rows != nullptr ? c.data + c_rows[row] : c.at(row));
}

template decltype(blas_product<float>) blas_product;
template decltype(blas_product<double>) blas_product;

}  // namespace gradus::kernel
