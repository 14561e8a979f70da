// PyTorch's results in corners where random programs once found gradus to differ.

#include <gradus/tests/support/tensors.hpp>

namespace gradus::test {
namespace {

TEST(EdgeCases, TheSquareOfBooleansIsWhole) {
  EXPECT_THAT(square(tensor({true, false})), is_identical(tensor({1, 0})));
}

TEST(EdgeCases, ClampHasNoGradientOnItsBounds) {
  for (const bool create_graph : {false, true}) {
    const Tensor x = tensor({-1.0, 0.0, 1.0}).requires_grad_();
    EXPECT_THAT(autograd::grad(sum(clamp(x, -1, 1)), {x}, {.create_graph = create_graph})[0],
                has_values({0, 1, 0}));
  }
}

TEST(EdgeCases, AnOpenSideOfClampLetsAnInfinityThrough) {
  const Tensor x = tensor({-INFINITY, INFINITY}).requires_grad_();
  EXPECT_THAT(autograd::grad(sum(clamp(x, 0)), {x})[0], has_values({0, 1}));
}

TEST(EdgeCases, ANaNGradientReachesOnlyTheMaximum) {
  const Tensor x = tensor({1.0, 2.0}).requires_grad_();
  EXPECT_THAT(autograd::grad(max(x) * NAN, {x})[0], has_values({0, NAN}));
}

TEST(EdgeCases, BatchNormInEvalModeHasAGradientAtANaN) {
  const Tensor x = full({1, 1}, NAN).requires_grad_();
  EXPECT_THAT(autograd::grad(batch_norm(x, zeros({1}), full({1}, 4.0)), {x})[0], has_values({0.5}));
}

TEST(EdgeCases, ANaNThatWinsAMaximumGetsItsGradient) {
  const Tensor x = tensor({1.0F, NAN, NAN}).requires_grad_();
  EXPECT_THAT(autograd::grad(max(x), {x})[0], has_values({0, 0.5, 0.5}));
  EXPECT_THAT(autograd::grad(min(x), {x})[0], has_values({0, 0.5, 0.5}));
}

TEST(EdgeCases, IndicesAreCheckedWhenTheirSlicesAreEmpty) {
  EXPECT_FAILS(embedding(tensor({0}), zeros({0, 0})), "embedding", "[0, 0)");
  EXPECT_FAILS(index_select(zeros({0, 2}), 1, tensor({2})), "index_select", "[0, 2)");
  EXPECT_THAT(index_select(zeros({0, 2}), 1, tensor({1, 1, 0})), has_shape({0, 3}));
}

TEST(EdgeCases, ARecurrentLayerMayHaveNoHiddenUnits) {
  const Tensor x = ones({4, 3, 2}).requires_grad_();
  const Tensor y = gru(x, {}, {.weight_ih = zeros({0, 2}), .weight_hh = zeros({0, 0})}).output;
  EXPECT_THAT(y, has_shape({4, 3, 0}));
  EXPECT_THAT(autograd::grad(sum(y), {x})[0], is_identical(zeros({4, 3, 2})));
}

TEST(EdgeCases, BatchNormOfAnEmptyLastDimension) {
  const Tensor weight = ones({5}).requires_grad_();
  sum(batch_norm(zeros({3, 5, 0}), zeros({5}), ones({5}), weight)).backward();
  EXPECT_THAT(weight.grad(), is_identical(zeros({5})));
}

}  // namespace
}  // namespace gradus::test
