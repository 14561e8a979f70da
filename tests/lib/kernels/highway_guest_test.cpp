// gradus leaves the program's choice of Highway target alone, and doesn't follow it.
#include <gradus/lib/kernels/simd/target.hpp>
#include <gradus/tests/support/tensors.hpp>

#include <hwy/targets.h>

#include <cstdlib>

namespace gradus::test {
namespace {

/// Runs `check` as the first use of gradus in a new process.
template <class Check>
void expect_in_a_new_process(const Check& check) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(std::_Exit(check() ? 0 : 1), testing::ExitedWithCode(0), "");
}

TEST(HighwayGuest, TheProgramsTargetIsNeverSet) {
  expect_in_a_new_process([] {
    hwy::GetChosenTarget().DeInit();
    static_cast<void>(sum(exp(matmul(ones({40, 40}), randn({40, 40})))));
    return !hwy::GetChosenTarget().IsInitialized();
  });
}

TEST(HighwayGuest, KernelsStayOnOneTargetWhenTheProgramChangesItsOwn) {
  expect_in_a_new_process([] {
    const std::size_t index = kernel::dispatch_index();
    const Tensor x = arange(1600).reshape({40, 40}).to(DType::f32);
    hwy::GetChosenTarget().Update(HWY_EMU128 | HWY_SCALAR);
    return sum(matmul(eye(40), x) != x).item() == 0 && kernel::dispatch_index() == index;
  });
}

}  // namespace
}  // namespace gradus::test
