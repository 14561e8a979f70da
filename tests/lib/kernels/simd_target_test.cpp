#include <gradus/lib/kernels/simd/target.hpp>
#include <gradus/tests/support/tensors.hpp>

#include <cstdlib>

namespace gradus::test {
namespace {

TEST(SimdTarget, IsTheOneThatTheEnvironmentNames) {
  const char* wanted = std::getenv("GRADUS_SIMD");
  if (wanted == nullptr) GTEST_SKIP() << "the tests kernels_on_* run this one";
  EXPECT_STREQ((std::array{"portable", "neon", "avx2", "avx512"}[static_cast<int>(kernel::simd_target())]),
               wanted);
}

}  // namespace
}  // namespace gradus::test
