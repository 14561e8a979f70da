// Schedules on one optimizer multiply, also through zero.

#include <gradus/gradus.hpp>
#include <gradus/tests/support/tensors.hpp>

#include <algorithm>
#include <array>

namespace gradus::test {
namespace {

double pause_factor(int64_t step) { return step == 0 || step == 5 || step == 6 ? 0 : 2; }

/// The product of the three schedules below.
double product_at(int step) {
  return std::min(step / 4.0, 1.0) * pause_factor(step) * (step < 3 ? 0.5 : std::pow(0.9, step - 3));
}

struct ThreeSchedules {
  optim::SGD sgd{{zeros({1})}, {.lr = 3}};
  std::vector<optim::Schedule> all;

  explicit ThreeSchedules(const std::array<int, 3>& order) {
    for (const int kind : order) {
      if (kind == 0) all.push_back(optim::LinearLR(sgd, {.start_factor = 0, .total_iters = 4}));
      if (kind == 1) all.push_back(optim::LambdaLR(sgd, pause_factor));
      if (kind == 2)
        all.push_back(optim::SequentialLR(
            sgd, {optim::LinearLR(sgd, {0.5, 0.5}), optim::ExponentialLR(sgd, 0.9)}, {3}));
    }
  }
  void step() {
    for (optim::Schedule& schedule : all) schedule.step();
  }
};

class ScheduleProduct : public testing::TestWithParam<std::array<int, 3>> {};

INSTANTIATE_TEST_SUITE_P(EveryOrder, ScheduleProduct,
                         testing::Values(std::array{0, 1, 2}, std::array{0, 2, 1}, std::array{1, 0, 2},
                                         std::array{1, 2, 0}, std::array{2, 0, 1}, std::array{2, 1, 0}));

TEST_P(ScheduleProduct, HoldsThroughZeroAndAcrossResumes) {
  ThreeSchedules unbroken(GetParam());
  auto run = std::make_unique<ThreeSchedules>(GetParam());
  for (int step = 0; step < 10; ++step) {
    auto resumed = std::make_unique<ThreeSchedules>(GetParam());
    if (step % 2 == 0) resumed->sgd.load_state_dict(run->sgd.state_dict());
    for (std::size_t i = 0; i < 3; ++i) resumed->all[i].load_state_dict(run->all[i].state_dict());
    if (step % 2 == 1) resumed->sgd.load_state_dict(run->sgd.state_dict());
    run = std::move(resumed);
    EXPECT_NEAR(unbroken.sgd.lr(), 3 * product_at(step), 1e-13) << step;
    EXPECT_EQ(run->sgd.lr(), unbroken.sgd.lr()) << step;
    unbroken.step();
    run->step();
  }
}

TEST_P(ScheduleProduct, TakesInHandSetRatesAndLaterGroups) {
  ThreeSchedules run(GetParam());
  run.sgd.set_lr(5);  // In place of 3 * 0.5, which the two factors of 0 hide.
  for (int step = 1; step < 10; ++step) {
    run.step();
    EXPECT_NEAR(run.sgd.lr(), (step <= 2 ? 10 : 20) * product_at(step), 1e-13) << step;
    if (step > 5) {
      EXPECT_NEAR(run.sgd.lr(1), 7 * product_at(step), 1e-13) << step;
    }
    if (step == 2 || step == 6) run.sgd.set_lr(2 * run.sgd.lr(), 0);
    if (step == 5) run.sgd.add_param_group({zeros({1})}, {.lr = 7});
  }
}

TEST(ScheduleProducts, ARateOfZeroByHandLastsUntilTheNextOne) {
  for (const double first : {0.0, 1.0}) {
    optim::SGD sgd({zeros({1})}, {.lr = first});
    optim::ExponentialLR halve(sgd, 0.5);
    sgd.set_lr(0);
    halve.step();
    EXPECT_EQ(sgd.lr(), 0);
    sgd.set_lr(8);
    halve.step();
    const double resumed = sgd.lr();
    halve.step();
    EXPECT_GT(resumed, 0);
    EXPECT_EQ(sgd.lr(), resumed / 2);
  }
}

TEST(ScheduleProducts, APlateauDuringAPauseStillCounts) {
  optim::SGD sgd({zeros({1})}, {.lr = 1});
  optim::LambdaLR pause(sgd, pause_factor);
  optim::ReduceLROnPlateau plateau(sgd, {.factor = 0.25, .patience = 0});
  plateau.step(1);
  plateau.step(1);
  EXPECT_EQ(sgd.lr(), 0);
  pause.step();
  EXPECT_EQ(sgd.lr(), 0.5);
}

TEST(ScheduleProducts, FactorAtLooksAheadAndChangesNothing) {
  optim::SGD sgd({zeros({1})}, {.lr = 3});
  const optim::StepLR schedule(sgd, 2, {.gamma = 0.5});
  EXPECT_EQ(schedule.factor_at(5), 0.25);
  EXPECT_EQ(sgd.lr(), 3);
  EXPECT_EQ(optim::ReduceLROnPlateau(sgd).factor_at(5), 1);
}

}  // namespace
}  // namespace gradus::test
