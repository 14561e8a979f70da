// State in the form that gradus 0.1 saved keeps its meaning.

#include <gradus/gradus.hpp>
#include <gradus/tests/support/tensors.hpp>

namespace gradus::test {
namespace {

using optim::saved_number;

/// The optimizer's options as version 1, with `state` for its parameters.
StateDict version_1(const optim::Optimizer& optimizer, const StateDict& state) {
  StateDict saved = optimizer.state_dict();
  saved[join("algorithm.", optimizer.name())] = saved_number(1);
  for (const auto& [name, value] : state) saved["state." + name] = value;
  return saved;
}

TEST(OldState, CenteredRMSpropsMeanSquareBecomesAVariance) {
  const Tensor w = zeros({2}).requires_grad_();
  optim::RMSprop rmsprop({{w, "w"}}, {.centered = true});
  rmsprop.load_state_dict(version_1(rmsprop, {{"w.step", saved_number(3)},
                                              {"w.square_avg", tensor({5.0, 8.9})},
                                              {"w.grad_avg", tensor({2.0, 3.0})}}));
  EXPECT_THAT(rmsprop.state(w)["grad_var"], has_values({1, 0}));
}

TEST(OldState, SOAPGoesOnFromItsUnscaledPreconditioner) {
  Generator random(0);
  const Tensor w = zeros({3, 3}, DType::f64).requires_grad_(),
               twin = zeros({3, 3}, DType::f64).requires_grad_();
  optim::SOAP soap({{w, "w"}}), resumed({{twin, "w"}});
  for (int step = 0; step < 25; ++step) {
    w.set_grad(randn({3, 3}, random, DType::f64));
    twin.set_grad(w.grad().clone());
    soap.step();
    resumed.step();
    if (step != 5) continue;
    StateDict saved = version_1(soap, {});
    const Tensor trace = square(saved.extract("state.w.gradient_rms").mapped());
    for (const char* name : {"state.w.left", "state.w.right"}) saved[name].mul_(trace);
    resumed.load_state_dict(saved);
  }
  EXPECT_THAT(twin, is_close(w));
}

TEST(OldState, MuonRestartsAHeadThatWasTakenForHidden) {
  const nn::Linear head(2, 2);
  optim::Muon muon(head.parameters());
  muon.load_state_dict(
      version_1(muon, {{"weight.step", saved_number(3)}, {"weight.momentum_buffer", ones({2, 2})}}));
  muon.step([&] { return sum(head.weight); });
  EXPECT_THAT(muon.state(head.weight)["exp_avg"], has_values({0.1, 0.1, 0.1, 0.1}));
}

TEST(OldState, AScheduleGoesOnFromZeroOrFromMidway) {
  for (const double steps : {0.0, 2.0}) {
    optim::SGD sgd({zeros({1})}, {.lr = 8});
    optim::LinearLR warm_up(sgd, {.start_factor = 0, .total_iters = 4});
    warm_up.load_state_dict({{"steps", saved_number(steps)},
                             {"group.0.lr", saved_number(steps)},
                             {"group.0.base", saved_number(8)},
                             {"group.0.scale", saved_number(0.5)},
                             {"group.0.written", saved_number(steps)}});
    EXPECT_EQ(sgd.lr(), steps);
    warm_up.step();
    EXPECT_EQ(sgd.lr(), steps + 1);
  }
}

TEST(OldState, AnAverageGoesOnAtItsFullDecay) {
  const Tensor w = tensor({1000.0}, DType::f64);
  optim::AveragedWeights average({{w, "w"}});
  average.load_state_dict(
      {{"started", saved_number(1)}, {"applied", saved_number(0)}, {"weights.w", zeros_like(w)}});
  average.update();
  average.apply();
  EXPECT_THAT(w, has_values({1}));
}

}  // namespace
}  // namespace gradus::test
