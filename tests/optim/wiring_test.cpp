// An optimizer trains the model that it was made for, or says why not.

#include <gradus/tests/optim/signum.hpp>
#include <gradus/tests/support/tensors.hpp>

#include <algorithm>
#include <array>

namespace gradus::test {
namespace {

struct BodyAndHead : nn::Module {
  nn::Linear body{3, 4}, head{4, 2};

  void members(nn::Visitor& visit) override {
    visit("body", body);
    visit("head", head);
  }
  Tensor loss() { return sum(square(head(body(ones({5, 3}))) - 1)); }
};

class Wiring : public testing::TestWithParam<std::string> {
 protected:
  BodyAndHead net;
  std::unique_ptr<optim::Optimizer> optimizer = optim::make(GetParam(), net.parameters());

  void step() {
    optimizer->step([this] { return net.loss(); });
  }
};

INSTANTIATE_TEST_SUITE_P(Every, Wiring, testing::ValuesIn(every_optimizer()),
                         [](const auto& spec) { return test_name(spec.param); });

TEST_P(Wiring, AStepWithNoGradientIsAnError) {
  BodyAndHead other;
  EXPECT_FAILS(optimizer->step([&] { return other.loss(); }), "no parameter has a gradient",
               "another model's");
  if (optimizer->needs_closure()) return;
  EXPECT_FAILS(optimizer->step(), "no parameter has a gradient", "backward()");
}

TEST_P(Wiring, FreezingEverythingIsQuiet) {
  for (const Tensor& p : net.parameters()) p.requires_grad_(false);
  const Tensor before = net.head.weight.clone();
  step();
  if (!optimizer->needs_closure()) optimizer->step();
  EXPECT_THAT(net.head.weight, is_identical(before));
}

TEST_P(Wiring, AReplacedHeadIsAnErrorBeforeAnythingMoves) {
  const Tensor before = net.body.weight.detach().clone();
  net.head = nn::Linear(4, 2);
  EXPECT_FAILS(step(), "'head.weight' was replaced");
  EXPECT_THAT(net.body.weight, is_identical(before));
}

TEST(Replacing, IsFoundWhenTheOldWeightIsFrozenOrKeepsAGradient) {
  for (const bool frozen : {false, true}) {
    BodyAndHead net;
    optim::SGD sgd(net.parameters());
    sgd.step([&] { return net.loss(); });
    for (const Tensor& p : net.parameters()) p.requires_grad_(!frozen);
    net.head.weight = ones({2, 4}).requires_grad_();
    net.loss().backward();
    EXPECT_FAILS(sgd.step(), "'head.weight' was replaced");
  }
}

TEST(Replacing, IsQuietWhenTheNewHeadJoinsAsAGroup) {
  for (const int steps_before : {0, 1}) {
    BodyAndHead net;
    optim::SGD sgd(net.parameters());
    if (steps_before > 0) sgd.step([&] { return net.loss(); });
    net.head = nn::Linear(4, 2);
    sgd.add_param_group(net.head.parameters(), "");
    for (int i = 0; i < 2; ++i) sgd.step([&] { return net.loss(); });
    EXPECT_EQ(sgd.state(net.head.weight).step, 2);
  }
}

TEST(Replacing, IsNotSuspectedOfAnUnusedLayerOrOfParametersWithNoModel) {
  BodyAndHead net;
  optim::SGD partly(net.parameters()), alone(nn::Linear(2, 2).parameters());
  partly.step([&] { return sum(net.body.weight); });
  alone.step([&] { return sum(alone.parameters()[0]); });
  EXPECT_EQ(partly.state(net.head.weight).step, 0);
  EXPECT_EQ(alone.state(alone.parameters()[0]).step, 1);
}

TEST(MuonsHead, DoesNotDependOnTheOrderOfTheGroups) {
  const nn::Sequential net(nn::Linear(2, 2), nn::Linear(2, 2), nn::Linear(2, 2));
  const Parameters all = net.parameters();
  std::array order{0, 2, 4};
  do {
    optim::Muon muon({all[order[0]]});
    const auto step = [&] { muon.step([&] { return sum(all[0] + all[2] + all[4]); }); };
    for (const int i : {order[1], order[2]}) {
      step();
      muon.add_param_group({all[i]}, "");
    }
    step();
    EXPECT_THAT(muon.state(all[0])["momentum_buffer"], has_shape({2, 2}));
    EXPECT_THAT(muon.state(all[2])["momentum_buffer"], has_shape({2, 2}));
    EXPECT_THAT(muon.state(all[4])["exp_avg"], has_shape({2, 2}));
  } while (std::ranges::next_permutation(order).found);
}

TEST(MuonsHead, IsTheLastListedAmongSeparateModules) {
  const nn::Sequential body(nn::Linear(2, 2), nn::Linear(2, 2));
  const nn::Linear head(2, 2);
  optim::Muon muon(body.parameters());
  muon.add_param_group(head.parameters(), "");
  muon.step([&] { return sum(head.weight + body.parameters()[2]); });
  EXPECT_THAT(muon.state(body.parameters()[2])["momentum_buffer"], has_shape({2, 2}));
  EXPECT_THAT(muon.state(head.weight)["exp_avg"], has_shape({2, 2}));
}

struct CountedOptions {
  static inline int64_t visits = 0;
  double lr = 1, momentum = 0.5;

  void members(optim::Visitor& visit) {
    ++visits;
    visit("lr", lr);
    visit("momentum", momentum);
  }
};

struct Idle : optim::Algorithm<CountedOptions> {
  using Algorithm::Algorithm;
  void update(const Tensor& /*p*/, const Tensor& /*grad*/, optim::State& /*state*/,
              const Options& /*o*/) override {}
};

TEST(ManyGroups, CostTheSameEach) {
  const auto visits_for = [](int groups) {
    CountedOptions::visits = 0;
    Idle idle({zeros({1})});
    for (int i = 1; i < groups; ++i) idle.add_param_group({zeros({1})}, "lr=0.1");
    optim::OneCycleLR(idle, 1, 10).step();
    return CountedOptions::visits;
  };
  EXPECT_LT(visits_for(200), 11 * visits_for(20));
}

}  // namespace
}  // namespace gradus::test
