// The draws are seeded, and each bound is four or more standard deviations wide.

#include <gradus/tests/support/tensors.hpp>

namespace gradus::test {
namespace {

Tensor frequencies(const Tensor& draws, int64_t classes) {
  return mean(one_hot(draws.flatten(), classes).to(DType::f64), 0);
}

constexpr Tolerance sampling_error{.atol = 0.012};

TEST(Multinomial, DrawsInProportionToTheWeights) {
  manual_seed(0);
  const Tensor drawn = multinomial(tensor({0.0, 1.0, 0.0, 3.0, 0.0}), 40'000, true);
  EXPECT_THAT(frequencies(drawn, 5), has_values({0, 0.25, 0, 0.75, 0}, Tolerance{.rtol = 0.04}));
}

TEST(Multinomial, WithoutReplacementDrawsFromWhatIsLeft) {
  manual_seed(0);
  const Tensor drawn = multinomial(tensor({1.0, 1.0, 2.0, 0.0}).expand({40'000, 4}), 2);
  EXPECT_EQ(any(drawn.select(1, 0) == drawn.select(1, 1)).item(), 0);
  EXPECT_THAT(frequencies(drawn.select(1, 0), 4), has_values({0.25, 0.25, 0.5, 0}, sampling_error));
  EXPECT_THAT(frequencies(drawn.select(1, 1), 4), has_values({1 / 3.0, 1 / 3.0, 1 / 3.0, 0}, sampling_error));
}

TEST(Multinomial, RefusesWhatIsNoDistribution) {
  EXPECT_FAILS(multinomial(tensor({1.0, -1.0}), 1), "at least 0");
  EXPECT_FAILS(multinomial(tensor({1.0F, NAN}), 1), "finite");
  EXPECT_FAILS(multinomial(tensor({1.0F, INFINITY}), 1), "finite");
  EXPECT_FAILS(multinomial(zeros({2}), 1), "positive weight");
  EXPECT_FAILS(multinomial(tensor({1.0, 0.0}), 2), "without replacement");
  EXPECT_FAILS(multinomial(ones({2}), 3), "without replacement");
  EXPECT_FAILS(multinomial(ones({2}), 0), "samples");
  EXPECT_FAILS(multinomial(ones({1, 1, 1}), 1), "[1, 1, 1]");
}

TEST(Randperm, GivesEveryOrderEquallyOften) {
  Generator generator(0);
  EXPECT_THAT(sort(randperm(1000, generator)).values, is_identical(arange(1000)));
  std::map<std::vector<int64_t>, int> counts;
  for (int i = 0; i < 6000; ++i) ++counts[randperm(3, generator).to_vector<int64_t>()];
  EXPECT_EQ(counts.size(), 6U);
  for (const auto& [order, count] : counts) EXPECT_NEAR(count, 1000, 120);
  EXPECT_FAILS(randperm(-1), "randperm");
}

TEST(Bernoulli, FollowsEachProbability) {
  manual_seed(0);
  EXPECT_THAT(mean(bernoulli(tensor({0.0, 0.3, 1.0}).expand({40'000, 3})), 0),
              has_values({0, 0.3, 1}, sampling_error));
  EXPECT_FAILS(bernoulli(tensor({1.5})), "1.5");
  EXPECT_FAILS(bernoulli(tensor({NAN})), "bernoulli");
}

TEST(Dropout, DropsIndependentlyAndKeepsTheMean) {
  manual_seed(0);
  const Tensor y = dropout(ones({1 << 20}), 0.25), dropped = (y == 0).to(DType::f64);
  EXPECT_NEAR(mean(y).item(), 1, 0.003);
  EXPECT_NEAR(mean(dropped).item(), 0.25, 0.002);
  for (const int64_t lag : {1, 2, 3, 8, 64, 1024}) {
    EXPECT_NEAR(mean(dropped.slice(0, lag) * dropped.slice(0, 0, -lag)).item(), 0.0625, 0.0015) << lag;
  }
  EXPECT_NEAR(mean(dropped * (dropout(ones({1 << 20}), 0.25) == 0)).item(), 0.0625, 0.0015);
}

TEST(Dropout, UsesTheSameMaskBackward) {
  const Tensor x = ones({37, 50}).requires_grad_(), y = dropout(x.transpose(0, 1), 0.5);
  y.backward(ones_like(y));
  EXPECT_THAT(x.grad(), is_identical(y.transpose(0, 1)));
  const auto seeded = [](const Tensor& a) {
    Generator generator(1);
    return square(dropout(a, 0.5, true, generator));
  };
  EXPECT_TRUE(autograd::gradcheck(seeded, {randn({3, 3}, DType::f64).requires_grad_()}, {.order = 3}));
}

TEST(Dropout, AtTheEndsOfItsRange) {
  const Tensor x = ones({5});
  EXPECT_TRUE(dropout(x, 0).is_same(x));
  EXPECT_TRUE(dropout(x, 0.9, false).is_same(x));
  EXPECT_THAT(dropout(x, 1), is_identical(zeros({5})));
  EXPECT_FAILS(dropout(x, 1.5), "1.5");
  EXPECT_FAILS(dropout(x, NAN), "dropout");
}

}  // namespace
}  // namespace gradus::test
