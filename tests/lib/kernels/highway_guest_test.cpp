// gradus leaves the program's choice of Highway target alone, and doesn't follow it.
#include <gradus/lib/kernels/simd/target.hpp>
#include <gradus/tests/support/tensors.hpp>

#include <hwy/targets.h>

namespace gradus::test {
namespace {

// CTest gives each of these a process of its own, in which gradus has yet to choose.

TEST(HighwayGuest, TheProgramsTargetIsNeverSet) {
  hwy::GetChosenTarget().DeInit();
  static_cast<void>(sum(exp(matmul(ones({40, 40}), randn({40, 40})))));
  EXPECT_FALSE(hwy::GetChosenTarget().IsInitialized());
}

TEST(HighwayGuest, KernelsStayOnOneTargetWhenTheProgramChangesItsOwn) {
  const std::size_t index = kernel::dispatch_index();
  const Tensor x = randn({40, 40});
  hwy::GetChosenTarget().Update(HWY_EMU128 | HWY_SCALAR);
  EXPECT_THAT(matmul(eye(40), x), is_identical(x));
  EXPECT_EQ(kernel::dispatch_index(), index);
  hwy::GetChosenTarget().DeInit();
}

}  // namespace
}  // namespace gradus::test
