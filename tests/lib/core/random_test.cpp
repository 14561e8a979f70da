#include <gradus/tests/support/tensors.hpp>

#include <numbers>
#include <thread>

namespace gradus::test {
namespace {

/// Kolmogorov and Smirnov's statistic, scaled so that 1.95 is passed once in a thousand fair samples.
double distance_from_uniform(const Tensor& sample) {
  const auto n = static_cast<double>(sample.numel());
  return max(abs(sort(sample.to(DType::f64)).values - (arange(n, DType::f64) + 0.5) / n)).item() *
         std::sqrt(n);
}

TEST(Random, IsSplitMix64) {
  Generator generator;
  generator.set_state({.key = 1234567, .drawn = 1});  // the reference implementation's outputs for this seed
  EXPECT_EQ(generator.next(), 6457827717110365317U);
  EXPECT_EQ(generator.next(), 3203168211198807973U);
}

TEST(Random, RepeatsFromASeedOrAState) {
  manual_seed(7);
  const Tensor first = randn({99});
  const Generator::State state = default_generator().state();
  const Tensor second = rand({99});
  manual_seed(7);
  EXPECT_THAT(randn({99}), is_identical(first));
  Generator resumed;
  resumed.set_state(state);
  EXPECT_THAT(rand({99}, resumed), is_identical(second));
  manual_seed(8);
  EXPECT_THAT(randn({99}), testing::Not(is_close(first)));
}

TEST(Random, ThreadsGetTheirOwnStreams) {
  std::array<std::uint64_t, 2> draws{};
  for (std::uint64_t& draw : draws) std::thread([&draw] { draw = default_generator().next(); }).join();
  EXPECT_NE(draws[0], draws[1]);
}

TEST(Random, FollowsItsDistributions) {
  manual_seed(0);
  for (const DType type : {DType::f32, DType::f64}) {
    const Tensor uniform = rand({200'001}, type), normal = randn({200'001}, type);
    EXPECT_LT(distance_from_uniform(uniform), 1.95);
    EXPECT_LT(max(uniform).item(), 1);
    EXPECT_LT(distance_from_uniform((1 + erf(normal / std::numbers::sqrt2)) / 2), 1.95);
    for (const int64_t lag : {1, 16, 32, 64}) {
      for (const Tensor& x :
           {normal, (square(normal) - 1) / std::numbers::sqrt2, (uniform - 0.5) * std::sqrt(12)}) {
        EXPECT_NEAR(mean(x.slice(0, lag) * x.slice(0, 0, -lag)).item(), 0, 0.01) << lag;
      }
    }
  }
}

TEST(Random, WholeNumbersAreUnbiased) {
  manual_seed(0);
  constexpr int64_t bound = INT64_MAX / 3 * 2;  // a remainder would favour the lower part of this range
  EXPECT_LT(distance_from_uniform(randint(bound, {50'000}).to(DType::f64) / bound), 1.95);
  const Tensor dice = randint(-3, 3, {1000});
  EXPECT_EQ(min(dice).item(), -3);
  EXPECT_EQ(max(dice).item(), 2);
  EXPECT_FAILS(Generator().below(0), "positive");
}

}  // namespace
}  // namespace gradus::test
