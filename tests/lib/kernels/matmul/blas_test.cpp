// gradus shares OpenBLAS with the program that it runs in.
#include <gradus/lib/kernels/matmul/blas.hpp>
#include <gradus/lib/kernels/simd/target.hpp>
#include <gradus/tests/support/tensors.hpp>

#include <atomic>
#include <cstdlib>
#include <thread>

extern "C" {
int openblas_get_num_threads();
int openblas_get_parallel();
}

namespace gradus::test {
namespace {

constexpr int pthreads_build = 1;

// Changing that count is what frees the buffers of other threads' calls.
TEST(Blas, TheProcessKeepsItsThreadCount) {
  const int before = openblas_get_num_threads();
  {
    const kernel::SerialBlas serial;
    EXPECT_EQ(openblas_get_num_threads(), openblas_get_parallel() == pthreads_build ? 1 : before);
  }
  EXPECT_EQ(openblas_get_num_threads(), before);
}

TEST(Blas, SolversOnSeveralThreadsAgreeWithOneAlone) {
  manual_seed(0);
  const Tensor a = randn({150, 150}, DType::f64), expected = linalg::solve(a, eye(150, DType::f64));
  std::atomic<int> wrong = 0;
  std::vector<std::thread> threads(3);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (int i = 0; i < 10; ++i)
        wrong += any(linalg::solve(a, eye(150, DType::f64)) != expected).item() != 0;
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(wrong, 0);
}

TEST(Blas, TheEnvironmentChoosesWhoTakesProducts) {
  const char* variable = std::getenv("GRADUS_PRODUCTS");
  const std::string before = variable != nullptr ? variable : "";
  const auto chosen_with = [](const char* value) {
    setenv("GRADUS_PRODUCTS", value, 1);
    return kernel::choose_product_backend();
  };
  EXPECT_EQ(chosen_with("blas"), kernel::ProductBackend::blas);
  EXPECT_EQ(chosen_with("tile"), kernel::ProductBackend::tile);
  const bool is_tuned = kernel::simd_target() == kernel::SimdTarget::avx2 ||
                        kernel::simd_target() == kernel::SimdTarget::avx512;
  EXPECT_EQ(chosen_with(""), is_tuned ? kernel::ProductBackend::tile : kernel::ProductBackend::blas);
  EXPECT_FAILS(chosen_with("mkl"), "GRADUS_PRODUCTS", "'mkl'", "blas or tile");
  setenv("GRADUS_PRODUCTS", before.c_str(), 1);
}

}  // namespace
}  // namespace gradus::test
