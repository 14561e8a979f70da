#include <gradus/gradus.hpp>
#include <gradus/tests/support/tensors.hpp>

namespace gradus::test {
namespace {

TEST(MovingAverage, BiasCorrectionUndoesTheStartAtZero) {
  optim::MovingAverage plain({.beta = 0.95}), corrected({.beta = 0.95, .bias_correction = true});
  EXPECT_EQ(corrected.value(), 0);
  for (int t = 1; t <= 50; ++t) {
    EXPECT_NEAR(plain.update(3), 3 * (1 - std::pow(0.95, t)), 1e-13);
    EXPECT_NEAR(corrected.update(3), 3, 1e-13);
  }
  EXPECT_FAILS(optim::MovingAverage({.beta = 1}), "MovingAverage: beta");
}

TEST(AveragedWeights, GoInAndOutOfTheModelAndResume) {
  const Tensor w = tensor({4.0}).requires_grad_();
  optim::AveragedWeights average({w, w}, {.decay = 0.75}), resumed({w}, {.decay = 0.75});
  average.apply();
  average.update();
  w.set_data(tensor({8.0}, DType::f64));
  average.update();
  resumed.load_state_dict(average.state_dict());

  average.apply();
  average.apply();
  EXPECT_THAT(w, has_values({5}));
  EXPECT_FAILS(average.update(), "restore()");
  average.restore();
  EXPECT_THAT(w, has_values({8}));

  resumed.update();
  resumed.apply();
  EXPECT_THAT(w, has_values({5.75}));
  EXPECT_FAILS(optim::AveragedWeights({zeros({2})}).load_state_dict(average.state_dict()), "[1]", "[2]");
  EXPECT_FAILS(optim::AveragedWeights({tensor({1})}), "f32 or f64");
  EXPECT_FAILS(optim::AveragedWeights({w}, {.decay = 2}), "decay");
}

TEST(AveragedWeights, AShortRunsAverageIsOfItsLastStepsAlsoAfterAResume) {
  const Tensor w = zeros({1}, DType::f64);
  optim::AveragedWeights average({w});
  for (int step = 0; step <= 100; ++step) {
    optim::AveragedWeights resumed({w});
    resumed.load_state_dict(average.state_dict());
    average = resumed;
    w.fill_(step);
    average.update();
  }
  average.apply();
  // Under a decay of (1 + t) / (10 + t), the average of a ramp lags by (1 + t) / 10.
  EXPECT_NEAR(w.item(), 100 - 10.1, 1e-6);
}

}  // namespace
}  // namespace gradus::test
