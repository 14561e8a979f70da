#include <gradus/lib/kernels/matmul/blas.hpp>

#include <gradus/lib/kernels/matmul/product.hpp>
#include <gradus/lib/kernels/simd/target.hpp>
#include <gradus/lib/runtime/parallel.hpp>

#include <climits>
#include <complex>
#include <mutex>

#include <omp.h>
#include <xtensor-blas/xblas_config.hpp>

// The layer of xtensor-blas that takes pointers and strides, so that no view is copied.
#include <xflens/cxxblas/cxxblas.cxx>  // NOLINT(bugprone-suspicious-include)

extern "C" {
char* openblas_get_corename();
int openblas_get_num_threads();
void openblas_set_num_threads(int count);
}

namespace gradus::kernel {
namespace {

// OpenBLAS has one thread count for the process: the first guard lowers it and the last restores it.
std::mutex guards_mutex;
int guards = 0, blas_threads = 1;

// Old releases take new processors for old ones, and then run at half the tile's speed or less.
bool blas_uses_full_vectors() {
  const std::string_view core = openblas_get_corename();
  switch (simd_target()) {
    case SimdTarget::avx512: return core == "SkylakeX" || core == "Cooperlake" || core == "SapphireRapids";
    case SimdTarget::avx2: return core != "Prescott";
    default: return true;
  }
}

template <class T>
int64_t leading_stride(const Matrix<T>& m) {
  return m.col_stride == 1 ? m.row_stride : m.col_stride;
}

template <class T>
bool is_addressable(const Matrix<T>& m) {
  const bool by_rows = m.col_stride == 1 && m.row_stride >= m.cols;
  const bool by_cols = m.row_stride == 1 && m.col_stride >= m.rows;
  return (by_rows || by_cols) && std::max({m.rows, m.cols, leading_stride(m)}) <= INT_MAX;
}

}  // namespace

SerialBlas::SerialBlas() : openmp_threads_(omp_get_max_threads()) {
  get_num_threads();  // reads OpenMP's count the first time, which must not be the lowered one
  const std::lock_guard lock(guards_mutex);
  if (guards++ == 0) {
    blas_threads = openblas_get_num_threads();
    openblas_set_num_threads(1);
  }
  omp_set_num_threads(1);
}

SerialBlas::~SerialBlas() {
  const std::lock_guard lock(guards_mutex);
  if (--guards == 0) openblas_set_num_threads(blas_threads);
  omp_set_num_threads(openmp_threads_);
}

template <class T>
bool blas_suits(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b) {
  if (std::min({c.rows, c.cols, a.cols}) < 1024) return false;
  static const bool is_fast = blas_uses_full_vectors();
  return is_fast && is_addressable(a) && is_addressable(b) && is_addressable(c);
}

template <class T>
void blas_product(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b, bool accumulate) {
  const SerialBlas serial;
  const int64_t height = ceil_div(c.rows, round_up(ceil_div(c.rows, 1024), 2));
  const int64_t width = ceil_div(c.cols, ceil_div(c.cols, 2048)), across = ceil_div(c.cols, width);
  const auto layout = [](const Matrix<T>& m) {
    return m.col_stride == 1 ? cxxblas::NoTrans : cxxblas::Trans;
  };
  parallel_for(ceil_div(c.rows, height) * across, product_work(c.rows, c.cols, a.cols), [&](int64_t piece) {
    const int64_t row = piece / across * height, col = piece % across * width;
    cxxblas::gemm<int>(cxxblas::RowMajor, layout(a), layout(b), std::min(height, c.rows - row),
                       std::min(width, c.cols - col), a.cols, T{1}, a.at(row), leading_stride(a),
                       b.at(0, col), leading_stride(b), accumulate ? T{1} : T{0}, c.at(row, col),
                       c.row_stride);
  });
}

template bool blas_suits(const Matrix<float>&, const Matrix<float>&, const Matrix<float>&);
template bool blas_suits(const Matrix<double>&, const Matrix<double>&, const Matrix<double>&);
template void blas_product(const Matrix<float>&, const Matrix<float>&, const Matrix<float>&, bool);
template void blas_product(const Matrix<double>&, const Matrix<double>&, const Matrix<double>&, bool);

}  // namespace gradus::kernel
