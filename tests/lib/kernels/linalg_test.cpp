// LAPACK's limits: rounded workspace sizes, 32-bit counts, and numbers near the ends of their type's range.
#include <gradus/lib/kernels/linalg.hpp>
#include <gradus/tests/support/tensors.hpp>

namespace gradus::test {
namespace {

TEST(Lapack, AWorkspaceIsNeverSmallerThanWhatWasAskedFor) {
  for (int64_t n = 1; n < 32'767; ++n) {
    const auto needed =
        static_cast<double>(1 + 6 * n + 2 * n * n);  // by syevd; f32 first rounds it down at 2895
    ASSERT_GE(kernel::workspace_size(static_cast<float>(needed)), needed) << n;
    ASSERT_LE(kernel::workspace_size(static_cast<float>(needed)), needed * (1 + 0x1p-22)) << n;
    ASSERT_EQ(kernel::workspace_size(needed), needed) << n;
  }
}

TEST(Lapack, AWorkspaceBeyond32BitsIsAnError) {
  const Array huge = zeros({1, 1}).array().expand({32'767, 32'767});
  EXPECT_FAILS(kernel::eigh(huge.select(0, 0), huge, huge), "[32767, 32767]", "32-bit");
}

TEST(Lapack, HugeAndTinyMatricesHaveTheSameSolutions) {
  for (const auto& [type, scale] : {std::pair{DType::f32, 0x1p126},
                                    {DType::f32, 0x1p-140},
                                    {DType::f64, 0x1p1022},
                                    {DType::f64, 0x1p-1060}}) {
    SCOPED_TRACE(scale);
    const auto scaled = [to = type, by = scale](std::vector<double> values, const Shape& shape) {
      for (double& value : values) value *= by;
      return tensor(values, DType::f64).reshape(shape).to(to);
    };
    const Tensor a = scaled({3, 3, -3, 3}, {2, 2}), b = scaled({3, 0}, {2});
    EXPECT_THAT(linalg::solve(a, b), has_values({0.5, 0.5}));
    EXPECT_THAT(linalg::lstsq(a, b), has_values({0.5, 0.5}));
    const std::vector<double> values =
        linalg::eigh(scaled({2, 1, 1, 2}, {2, 2})).eigenvalues.to_vector<double>();
    EXPECT_NEAR(values[0] / scale, 1, 1e-5);
    EXPECT_NEAR(values[1] / scale, 3, 1e-5);
  }
}

TEST(Lapack, RowsAndColumnsMayDifferGreatlyInScale) {
  const Tensor rows = tensor({{1e30, 1e30}, {1e-30, 2e-30}}), b = tensor({3e30, 5e-30}).requires_grad_();
  const Tensor x = linalg::solve(rows, b);
  EXPECT_THAT(x, has_values({1, 2}));
  x[0].backward();
  EXPECT_THAT(b.grad() * tensor({1e30, 1e-30}), has_values({2, -1}));
  EXPECT_THAT(linalg::solve(rows.transpose(0, 1), tensor({2.0, 3.0})) * tensor({1e30, 1e-30}),
              has_values({1, 1}));
}

}  // namespace
}  // namespace gradus::test
