#include <gradus/gradus.hpp>
#include <gradus/tests/support/tensors.hpp>

namespace gradus::test {
namespace {

using namespace optim;
using Schedules = std::vector<std::unique_ptr<Schedule>>;

template <class... Types>
Schedules schedules(const Types&... each) {
  Schedules all;
  (all.push_back(std::make_unique<Types>(each)), ...);
  return all;
}

/// The cases of tests/fixtures/optimizers.py.
Schedules schedules_named(const std::string& name, Optimizer& o) {
  if (name == "step") return schedules(StepLR(o, 7, {.gamma = 0.5}));
  if (name == "multi-step") return schedules(MultiStepLR(o, {30, 10, 10, 75}, {.gamma = 0.3}));
  if (name == "exponential") return schedules(ExponentialLR(o, 0.97));
  if (name == "cosine") return schedules(CosineAnnealingLR(o, 60, {.eta_min = 0.001}));
  if (name == "linear") return schedules(LinearLR(o, {0.01, 0.8, 25}));
  if (name == "one-cycle") return schedules(OneCycleLR(o, 0.5, 100));
  if (name == "one-cycle linear") {
    return schedules(OneCycleLR(
        o, 0.5, 100,
        {.pct_start = 0.45, .anneal_strategy = Anneal::linear, .div_factor = 10, .final_div_factor = 30}));
  }
  if (name == "lambda") return schedules(LambdaLR(o, [](int64_t t) { return 1 / std::sqrt(1 + t); }));
  if (name == "sequential") {
    return schedules(SequentialLR(
        o, {LinearLR(o, {0.1, 1, 10}), CosineAnnealingLR(o, 60, {0.01}), ExponentialLR(o, 0.9)}, {10, 70}));
  }
  if (name == "chained") {
    const LinearLR warm_up(o, {0.1, 1, 10});
    return schedules(warm_up, MultiStepLR(o, {5, 50}));
  }
  if (name == "plateau") return schedules(ReduceLROnPlateau(o, {.factor = 0.5, .patience = 2}));
  return schedules(ReduceLROnPlateau(o, {Goal::max, 0.7, 3, 0.01, Threshold::abs, 4, 0.005}));
}

struct Scheduled {
  Adam adam{{zeros({1})}, {.lr = 0.1}};
  Schedules all;

  explicit Scheduled(const std::string& name) {
    adam.add_param_group({zeros({1})}, {.lr = 0.02});
    all = schedules_named(name, adam);
  }
};

class Rates : public testing::TestWithParam<std::string> {
 protected:
  /// Every `period` steps the run is saved, and goes on in a new optimizer and new schedules.
  static Tensor rates(int64_t period) {
    const Tensor metrics =
        fixture("optimizers").tensors.at("metrics") * (GetParam().ends_with("max") ? -1 : 1);
    auto run = std::make_unique<Scheduled>(GetParam());
    std::vector<double> seen;
    for (int64_t t = 0; t < 100; ++t) {
      if (t % period == period - 1) {
        auto resumed = std::make_unique<Scheduled>(GetParam());
        for (std::size_t i = 0; i < run->all.size(); ++i)
          resumed->all[i]->load_state_dict(run->all[i]->state_dict());
        EXPECT_EQ(resumed->adam.settings(), run->adam.settings());
        run = std::move(resumed);
      }
      seen.insert(seen.end(), {run->adam.lr(0), run->adam.lr(1)});
      for (const auto& schedule : run->all)
        schedule->needs_metric() ? schedule->step(metrics[t].item()) : schedule->step();
    }
    return tensor(seen).reshape({100, 2});
  }
};

INSTANTIATE_TEST_SUITE_P(Every, Rates,
                         testing::Values("step", "multi-step", "exponential", "cosine", "linear", "one-cycle",
                                         "one-cycle linear", "lambda", "sequential", "chained", "plateau",
                                         "plateau max"));

TEST_P(Rates, FollowPyTorch) {
  EXPECT_THAT(rates(1000),
              is_close(fixture("optimizers").tensors.at("rates " + GetParam()), Tolerance{.rtol = 1e-9}));
}

TEST_P(Rates, ResumeWithTheSameBits) { EXPECT_THAT(rates(3), is_identical(rates(1000))); }

TEST(Pitfalls, AScheduleDoesNotStepOnResume) {
  SGD first({zeros({1})}, {.lr = 0.001}), second({zeros({1})}, {.lr = 0.001});
  ExponentialLR before(first, 0.999);
  before.step();
  second.load_state_dict(first.state_dict());
  ExponentialLR after(second, 0.999);
  after.load_state_dict(before.state_dict());
  EXPECT_DOUBLE_EQ(second.lr(), 0.000999);
  after.step();
  EXPECT_DOUBLE_EQ(second.lr(), 0.000998001);
}

TEST(Schedule, FollowsARateSetByHandAndAGroupAddedLater) {
  SGD sgd({zeros({1})}, {.lr = 1});
  ExponentialLR schedule(sgd, 0.5);
  schedule.step();
  sgd.set_lr(8);
  sgd.add_param_group({zeros({1})}, {.lr = 4});
  schedule.step();
  EXPECT_EQ(sgd.lr(0), 4);
  EXPECT_EQ(sgd.lr(1), 1);
  EXPECT_EQ(schedule.steps(), 2);
}

TEST(Schedule, ASecondPhaseIsNotStuckAtTheFirstOnesLastRate) {
  SGD sgd({zeros({1})}, {.lr = 1});
  const auto peak = [&](Schedule&& schedule) {
    double highest = 0;
    for (int i = 0; i < 10; ++i, schedule.step()) highest = std::max(highest, sgd.lr());
    return highest;
  };
  EXPECT_DOUBLE_EQ(peak(OneCycleLR(sgd, 0.01, 10)), 0.01);
  EXPECT_DOUBLE_EQ(peak(OneCycleLR(sgd, 0.01, 10)), 0.01);
  EXPECT_EQ(peak(LambdaLR(sgd, [](int64_t) { return 0.5; })), 0.5);
  EXPECT_EQ(peak(CosineAnnealingLR(sgd, 10)), 0.5);
  EXPECT_EQ(peak(CosineAnnealingLR(sgd, 10)), 1);
}

TEST(Schedule, ShortCyclesStayFinite) {
  for (const int64_t total : {1, 2, 3, 4}) {
    for (const double start : {0.0, 0.3, 0.5, 1.0}) {
      SGD sgd({zeros({1})});
      OneCycleLR schedule(sgd, 1, total, {.pct_start = start});
      for (int i = 0; i < 6; ++i, schedule.step())
        EXPECT_TRUE(sgd.lr() > 0 && sgd.lr() <= 1) << total << ' ' << start;
    }
  }
}

TEST(Schedule, RefusesMisuse) {
  SGD sgd({zeros({1})}, {.lr = 1}), other({zeros({1})});
  EXPECT_FAILS(StepLR(sgd, 0), "StepLR: step_size");
  EXPECT_FAILS(CosineAnnealingLR(sgd, 0), "t_max");
  EXPECT_FAILS(OneCycleLR(sgd, 1, 10, {.pct_start = 2}), "pct_start");
  EXPECT_FAILS(LambdaLR(sgd, {}), "empty");
  EXPECT_FAILS(LambdaLR(sgd, [](int64_t) { return -1; }), "the rate must be at least 0");
  EXPECT_FAILS(ReduceLROnPlateau(sgd, {.factor = 1}), "factor");
  EXPECT_FAILS(ReduceLROnPlateau(sgd).step(), "needs the metric");
  EXPECT_FAILS(StepLR(sgd, 1).step(0.5), "only ReduceLROnPlateau");
  EXPECT_FAILS(SequentialLR(sgd, {StepLR(sgd, 1)}, {5}), "one milestone fewer");
  EXPECT_FAILS(SequentialLR(sgd, {StepLR(sgd, 1), StepLR(sgd, 1)}, {-5}), "must rise");
  EXPECT_FAILS(SequentialLR(sgd, {StepLR(sgd, 1), StepLR(other, 1)}, {5}), "another optimizer");
  EXPECT_FAILS(SequentialLR(sgd, {StepLR(sgd, 1), ReduceLROnPlateau(sgd)}, {5}), "follows a metric");
  EXPECT_FAILS(StepLR(sgd, 1).load_state_dict(ReduceLROnPlateau(sgd).state_dict()), "'best' is not expected");
  EXPECT_EQ(sgd.lr(), 1);
}

}  // namespace
}  // namespace gradus::test
