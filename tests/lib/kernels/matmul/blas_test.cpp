// gradus shares OpenBLAS with the program that it runs in.
#include <gradus/lib/kernels/matmul/blas.hpp>
#include <gradus/tests/support/tensors.hpp>

#include <atomic>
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

}  // namespace
}  // namespace gradus::test
