#include <gradus/gradus.hpp>
#include <gradus/tests/support/tensors.hpp>

namespace gradus::test {
namespace {

Tensor with_gradient(const Tensor& gradient) {
  Tensor p = zeros_like(gradient).requires_grad_();
  p.set_grad(gradient.clone());
  return p;
}

TEST(Clip, ScalesToTheJointNorm) {
  const Tensor a = with_gradient(tensor({3.0, 0.0})), b = with_gradient(tensor({-4.0})), unused = zeros({2});
  EXPECT_EQ(optim::clip_grad_norm_({a, b, unused, a}, 10), 5);
  EXPECT_THAT(a.grad(), has_values({3, 0}, exactly));
  EXPECT_EQ(optim::clip_grad_norm_({a, b}, 10, 1), 7);
  EXPECT_EQ(optim::clip_grad_norm_({a, b}, 10, HUGE_VAL), 4);
  EXPECT_EQ(optim::clip_grad_norm_({a, b, a}, 1), 5);
  EXPECT_THAT(a.grad(), has_values({0.6, 0}));
  EXPECT_THAT(b.grad(), has_values({-0.8}));
}

TEST(Clip, TheNormIsRightAtAnySize) {
  Generator random(0);
  for (const int64_t size : {0, 1, 15, 17, 1025, 16385, 200003}) {
    const Tensor gradient = randn({size}, random), p = with_gradient(gradient);
    double squares = 0;
    for (const double x : gradient.to_vector<double>()) squares += x * x;
    EXPECT_NEAR(optim::clip_grad_norm_({p}, 1), std::sqrt(squares), 1e-6 * std::sqrt(squares));
  }
  const Tensor huge = with_gradient(tensor({3e30, 4e30}));
  EXPECT_NEAR(optim::clip_grad_norm_({huge}, 1), 5e30, 1e24);
  EXPECT_THAT(huge.grad(), has_values({0.6, 0.8}));
}

TEST(Clip, ReportsANormThatIsNotFiniteAndChangesNothing) {
  for (const double bad : {std::nan(""), HUGE_VAL}) {
    for (const double p : {1.0, 2.0, HUGE_VAL}) {
      const Tensor fine = with_gradient(tensor({30.0}));
      EXPECT_FALSE(std::isfinite(optim::clip_grad_norm_({with_gradient(tensor({bad, 1.0})), fine}, 1, p)));
      EXPECT_THAT(fine.grad(), has_values({30}));
    }
  }
}

TEST(Clip, ClampsByValue) {
  const Tensor p = with_gradient(tensor({-3.0, 0.25, 2.0}));
  optim::clip_grad_value_({p}, 0.5);
  EXPECT_THAT(p.grad(), has_values({-0.5, 0.25, 0.5}));
  EXPECT_FAILS(optim::clip_grad_value_({p}, -1), "clip_value");
  EXPECT_FAILS(optim::clip_grad_norm_({p}, std::nan("")), "max_norm");
  EXPECT_FAILS(optim::clip_grad_norm_({p}, 1, 0), "norm_type");
}

}  // namespace
}  // namespace gradus::test
