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
int openblas_get_parallel();
int openblas_get_num_threads();
void openblas_set_num_threads(int count);
}

namespace gradus::kernel {
namespace {

// In the order of openblas_get_parallel()'s values.
enum class BlasBuild : std::uint8_t { serial, pthreads, openmp };

BlasBuild blas_build() { return static_cast<BlasBuild>(openblas_get_parallel()); }

std::mutex blas_mutex;
int live_guards = 0, programs_blas_threads = 1;  // for the pthreads build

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
      const std::lock_guard lock(blas_mutex);
      const int count = openblas_get_num_threads();
      if (live_guards++ == 0 || count != 1) programs_blas_threads = count;
      openblas_set_num_threads(1);
      break;
    }
    // Calls share buffers without a lock unless it was built with USE_LOCKING, which it doesn't report.
    case BlasBuild::serial: blas_mutex.lock(); break;
  }
}

SerialBlas::~SerialBlas() {
  switch (blas_build()) {
    case BlasBuild::openmp: omp_set_num_threads(openmp_threads_); break;
    case BlasBuild::pthreads: {
      const std::lock_guard lock(blas_mutex);
      const bool set_by_program = openblas_get_num_threads() != 1;
      if (--live_guards == 0 && !set_by_program) openblas_set_num_threads(programs_blas_threads);
      break;
    }
    case BlasBuild::serial: blas_mutex.unlock(); break;
  }
}

template <class T>
bool blas_suits(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b) {
  if (std::min({c.rows, c.cols, a.cols}) < 1024) return false;
  static const bool is_fast = blas_build() == BlasBuild::openmp && blas_uses_full_vectors();
  return is_fast && is_addressable(a) && is_addressable(b) && is_addressable(c);
}

template <class T>
void blas_product(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b, bool accumulate) {
  const int64_t height = ceil_div(c.rows, round_up(ceil_div(c.rows, 1024), 2));
  const int64_t width = ceil_div(c.cols, ceil_div(c.cols, 2048)), across = ceil_div(c.cols, width);
  const auto layout = [](const Matrix<T>& m) {
    return m.col_stride == 1 ? cxxblas::NoTrans : cxxblas::Trans;
  };
  parallel_for(ceil_div(c.rows, height) * across, product_work(c.rows, c.cols, a.cols), [&](int64_t piece) {
    const int64_t row = piece / across * height, col = piece % across * width;
    const SerialBlas serial;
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
