// Mistakes with tensors that once gave a plausible number.
#include <gradus/tests/support/tensors.hpp>

#include <gradus/xtensor.hpp>

namespace gradus::test {
namespace {

TEST(Shapes, CountFromTheEndAndRefuseWhatIsOutOfRange) {
  const Tensor x = zeros({5, 7});
  EXPECT_EQ(x.shape()[-1], 7);
  EXPECT_EQ(x.shape()[-2], 5);
  EXPECT_EQ(x.strides()[-1], 1);
  EXPECT_FAILS(x.shape()[2], "index 2", "[5, 7]");
  EXPECT_FAILS(x.shape()[-3], "index -3");
  EXPECT_FAILS(tensor(1).shape().back(), "[]");
}

TEST(Temporaries, LeaveNothingDangling) {
  const Tensor x = ones({1000});
  const auto values = (x * 3).values<float>();
  const Shape& shape = x.reshape({10, 100}).shape();
  const Tensor reusing_both = x.reshape({1000, 1}) * 7;
  EXPECT_THAT(values, testing::Each(3));
  EXPECT_EQ(shape, Shape(10, 100));

  const auto first = [](std::span<const float> span) { return span[0]; };
  EXPECT_EQ(first(x.contiguous().values<float>()), 1);
  EXPECT_EQ(first(values), 3);
  EXPECT_FAILS(first((x * 3).values<float>()), "temporary");
}

template <class Size>
constexpr bool takes_bare_size = requires(Size size) { randint(1, size); };
static_assert(!takes_bare_size<int> && !takes_bare_size<std::size_t> && takes_bare_size<Shape>);

TEST(InPlace, NoGradientPassesThroughAResultThatWasChanged) {
  const Tensor w = tensor({3.0, 4.0}).requires_grad_();
  const Tensor loss = sum(2 * w), hidden = 2 * w, earlier = sum(hidden);
  try {
    loss += sum(w);
    ADD_FAILURE();
  } catch (const Error& error) {
    EXPECT_THAT(error.what(), testing::Not(testing::HasSubstr("NoGrad")));
  }
  {
    const NoGrad guard;
    loss += 10 * sum(w);
    hidden[0].copy_(w[1]);
  }
  EXPECT_FAILS(loss.backward(), "in place", "x = x + y");
  EXPECT_FAILS(sum(exp(hidden)).backward(), "exp", "in place");
  EXPECT_FALSE(w.grad().defined());

  EXPECT_EQ(sum(hidden).item(), 12);
  earlier.backward();
  EXPECT_THAT(w.grad(), has_values({2, 2}));
}

TEST(InPlace, AViewOfAParameterFollowsItsUpdates) {
  const Tensor w = ones({2, 2}).requires_grad_(), column = w.transpose(0, 1)[0];
  w.detach().mul_(3);
  sum(square(column)).backward();
  EXPECT_THAT(w.grad(), has_values({6, 0, 6, 0}));
}

TEST(Backward, MayStartFromALeafsOwnGradient) {
  const Tensor a = ones({2}).requires_grad_(), b = ones({2}).requires_grad_();
  for (const bool a_first : {true, false}) {
    a.set_grad(full({2}, 3.0));
    b.set_grad({});
    (a_first ? a + b : b + a).backward(a.grad());
    EXPECT_THAT(a.grad(), has_values({6, 6}));
    EXPECT_THAT(b.grad(), has_values({3, 3}));
  }
}

TEST(Backward, PassesOverALeafThatHasChangedItsShape) {
  const Tensor w = zeros({100}).requires_grad_(), last = w[99];
  w.set_data(zeros({1}));
  last.backward();
  EXPECT_FALSE(w.grad().defined());
}

TEST(UserOp, AGradientMadeOfPlainNumbersHasNoSecondDerivative) {
  using Slope = std::function<Tensor(const Tensor&)>;
  const auto from_vector = [](const Tensor& x) { return 2 * tensor(x.to_vector<double>()); };
  const std::vector<Slope> slopes{
      from_vector, [&](const Tensor& x) { return from_vector(x.detach()); },
      [](const Tensor& x) { return full_like(x, 2 * x.values<double>()[0]); },
      [](const Tensor& x) { return full_like(x, (2 * x).item()); },
      [](const Tensor& x) { return map_xt([](const auto& a) { return 2 * a; }, x); }};
  for (const Slope& slope : slopes) {
    const auto squared = [&](const Tensor& x) {
      return autograd::record("squared", square(x.detach()), {x}, autograd::save(x),
                              [&](const autograd::Context& c) { return c.grad() * slope(c.saved(0)); });
    };
    const Tensor x = tensor({3.0}, DType::f64);
    EXPECT_THAT(autograd::jacobian(squared, x), has_values({6}));
    EXPECT_FAILS(autograd::hessian(squared, x), "squared", "first derivative only");
  }
}

TEST(UserOp, ASavedSlopeHasNoSecondDerivativeButConstantsDo) {
  const Tensor x = tensor({1.0, 2.0, 3.0}, DType::f64), weights = x.clone();
  const auto scaled_by = [](const auto& make_factor) {
    return [=](const Tensor& input) {
      const Tensor factor = make_factor(input.detach());
      return sum(square(autograd::record("scaled", input.detach() * factor, {input}, autograd::save(factor),
                                         [](const autograd::Context& c) { return c.grad() * c.saved(0); })));
    };
  };
  EXPECT_FAILS(autograd::hessian(scaled_by([](const Tensor& v) { return sin(v); }), x), "scaled",
               "no history");
  EXPECT_THAT(autograd::hessian(scaled_by([&](const Tensor&) -> const Tensor& { return weights; }), x),
              has_values({2, 0, 0, 0, 8, 0, 0, 0, 18}));
  EXPECT_THAT(autograd::hessian(scaled_by([](const Tensor& v) { return 2 * (v > 1).to(DType::f64); }), x),
              has_values({0, 0, 0, 0, 8, 0, 0, 0, 8}));
}

TEST(GradientObserver, AllThatLiveAreTold) {
  struct Counter : autograd::GradientObserver {
    int count = 0;
    void on_gradient(const autograd::Node& /*leaf*/) override { ++count; }
  } older, newer;
  (tensor(1.0).requires_grad_() * tensor(2.0).requires_grad_()).backward();
  EXPECT_EQ(older.count, 2);
  EXPECT_EQ(newer.count, 2);
}

}  // namespace
}  // namespace gradus::test
