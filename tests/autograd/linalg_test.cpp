#include <gradus/tests/support/tensors.hpp>

namespace gradus::test {
namespace {

TEST(Solve, RefusesASingularOrBrokenMatrix) {
  EXPECT_THAT(linalg::solve(tensor({{4.0}}).reshape({1, 1}), tensor({2.0})), has_values({0.5}));
  EXPECT_FAILS(linalg::solve(ones({2, 2}), ones({2})), "singular");
  EXPECT_FAILS(linalg::solve(zeros({1, 1}), ones({1})), "singular");
  EXPECT_FAILS(linalg::solve(full({2, 2}, NAN), ones({2})), "finite");
  EXPECT_FAILS(linalg::solve(eye(2), ones({3})), "[2, 2]", "[3]");
}

TEST(LeastSquares, GivesTheShortestOfSeveralSolutions) {
  EXPECT_THAT(linalg::lstsq(ones({3, 2}), tensor({1.0, 2.0, 3.0})), has_values({1, 1}));
  EXPECT_THAT(linalg::lstsq(ones({0, 2}), ones({0})), has_values({0, 0}));
}

TEST(Eigh, ReadsTheLowerTriangleAndSortsTheValues) {
  const auto [values, vectors] = linalg::eigh(tensor({{2.0, 99.0}, {1.0, 2.0}}));
  EXPECT_THAT(values, has_values({1, 3}));
  EXPECT_THAT(matmul(vectors * values, vectors.transpose(0, 1)), has_values({2, 1, 1, 2}));
  EXPECT_THAT(linalg::eigh(full({1, 1}, 5.0)).eigenvalues, has_values({5}));
}

TEST(Eigh, RepeatedEigenvaluesHaveAGradient) {
  const Tensor a = eye(2).requires_grad_();
  sum(linalg::eigh(a).eigenvalues).backward();
  EXPECT_THAT(a.grad(), is_close(eye(2)));
}

}  // namespace
}  // namespace gradus::test
