#include <gradus/tests/optim/signum.hpp>
#include <gradus/tests/support/tensors.hpp>

#include <cfloat>

namespace gradus::test {
namespace {

Tensor leaf(std::initializer_list<double> values) { return tensor(values, DType::f64).requires_grad_(); }

void step_with(optim::Optimizer& optimizer, double gradient) {
  for (const Tensor& p : optimizer.parameters()) p.set_grad(full_like(p, gradient));
  optimizer.step();
}

TEST(Pitfalls, EachTensorCountsItsOwnSteps) {
  const Tensor a = leaf({0}), b = leaf({0}), late = leaf({0});
  optim::Adam adam({a, b, late}, {.lr = 0.1});
  adam.step([&] { return sum(a + b); });
  EXPECT_THAT(a, has_values({-0.1}, Tolerance{.atol = 1e-8}));
  EXPECT_THAT(b, is_identical(a));
  adam.step([&] { return sum(a + late); });
  EXPECT_THAT(late, is_identical(b));
}

TEST(Pitfalls, AdamsEpsilonIsOutsideTheRoot) {
  const Tensor w = leaf({0});
  optim::Adam adam({w}, {.lr = 0.1});
  step_with(adam, 1e-8);
  EXPECT_THAT(w, has_values({-0.05}));
}

TEST(Pitfalls, DecayAppliesWithoutMomentumAndTheFirstBufferIsTheGradient) {
  const Tensor w = leaf({2});
  optim::SGD decayed({w}, {.lr = 0.1, .weight_decay = 0.5});
  step_with(decayed, 0);
  EXPECT_THAT(w, has_values({1.9}));

  optim::SGD damped({w}, {.lr = 0.1, .momentum = 0.9, .dampening = 0.5});
  step_with(damped, 3);
  EXPECT_THAT(damped.state(w)["momentum_buffer"], has_values({3}));
}

TEST(Pitfalls, StateNeverGoesDenormal) {
  for (const std::string& spec : every_optimizer()) {
    const Tensor w = ones({2, 2}).requires_grad_();
    const auto optimizer = optim::make(spec, {w});
    if (optimizer->needs_closure() || spec == "signum") continue;
    for (const char* beta : {"beta", "beta1", "beta2", "alpha", "rho", "momentum"}) {
      if (optimizer->has_option(beta)) optimizer->set_option(beta, 0.4);
    }
    for (int step = 0; step < 900; ++step) {
      step_with(*optimizer, step < 2 ? 1 : 0);
      if (step % 5 != 0 || (step > 130 && step < 770))
        continue;  // 0.4^t leaves f32 near 100, and f64 near 780.
      for (const auto& [name, tensor] : optimizer->state_dict()) {
        for (const double x : tensor.to_vector<double>()) {
          ASSERT_TRUE(x == 0 || std::abs(x) >= (tensor.dtype() == DType::f32 ? FLT_MIN : DBL_MIN))
              << spec << ' ' << name;
        }
      }
    }
  }
}

TEST(Optimizer, RefusesBadOptionsByName) {
  const Tensor w = leaf({1});
  EXPECT_FAILS(optim::Adam({w}, {.lr = -1}), "Adam: lr must be at least 0, got -1");
  EXPECT_FAILS(optim::Adam({w}, {.beta2 = 1}), "Adam: beta2 must be in [0, 1), got 1");
  EXPECT_FAILS(optim::SGD({w}, {.nesterov = true}), "SGD: nesterov needs a momentum");
  EXPECT_FAILS(optim::SOAP({w}, {.precondition_frequency = 0}),
               "precondition_frequency must be greater than 0");
  EXPECT_FAILS(Signum({w}, {.beta = 2}), "beta");
}

TEST(Optimizer, RefusesWhatCannotBeTrained) {
  const Tensor w = leaf({1});
  EXPECT_FAILS(optim::SGD(Parameters()), "empty");
  EXPECT_FAILS(optim::SGD({w, Tensor()}), "parameter 1 is undefined");
  EXPECT_FAILS(optim::SGD({Parameter(tensor({1}), "count")}), "parameter 'count' must be f32 or f64");
  EXPECT_FAILS(optim::SGD({w * 2}), "result of an op");

  optim::SGD sgd({w});
  EXPECT_FAILS(sgd.add_param_group({w}, {.lr = 1}), "another group");
  EXPECT_FAILS(sgd.add_param_group({leaf({1})}, {.lr = -1}), "lr");
  EXPECT_EQ(sgd.group_count(), 1);
  EXPECT_FAILS(sgd.lr(1), "no group 1");
  EXPECT_FAILS(sgd.state(leaf({1})), "not one of the parameters");
  EXPECT_FAILS(sgd.state(w)["exp_avg"], "no tensor 'exp_avg'");
  EXPECT_FAILS(sgd.step([] { return Tensor(); }), "must return the loss");
  EXPECT_FAILS(sgd.step([&] { return w.expand({2}); }), "one number", "[2]");
  EXPECT_FAILS(sgd.step(optim::Closure()), "empty");
}

TEST(Optimizer, OptionsCanChangeBetweenSteps) {
  const Tensor w = leaf({0});
  optim::SGD sgd({w}, {.lr = 1});
  step_with(sgd, 1);
  sgd.set_options({.lr = 1, .momentum = 0.5});
  step_with(sgd, 1);
  step_with(sgd, 1);
  EXPECT_THAT(w, has_values({-3.5}));

  sgd.configure("momentum=0");
  optim::SGD other({w}, {.momentum = 0.9});
  other.load_state_dict(sgd.state_dict());
  step_with(other, 1);
  EXPECT_THAT(w, has_values({-4.5}));
}

TEST(Optimizer, StateIsSavedUnderTheParametersNames) {
  const Parameters parameters{{leaf({1}), "weight"}, {leaf({2}), "weight"}, leaf({3})};
  optim::Adam adam(parameters);
  step_with(adam, 1);
  const StateDict saved = adam.state_dict();
  for (const char* name : {"state.weight.exp_avg", "state.weight#1.exp_avg", "state.#2.exp_avg"}) {
    EXPECT_TRUE(saved.contains(name)) << name;
  }
  EXPECT_FAILS(optim::AdamW(parameters).load_state_dict(saved), "AdamW: the saved state is that of Adam");
}

TEST(Optimizer, MovesWithItsState) {
  const Tensor w = leaf({0});
  optim::Momentum first({w}, {.lr = 1, .beta = 0.5});
  step_with(first, 1);
  optim::Momentum second = std::move(first);
  step_with(second, 1);
  EXPECT_THAT(w, has_values({-1.25}));
}

TEST(Optimizer, CenteredRMSpropSurvivesASteadyGradient) {
  const Tensor w = zeros({64}).requires_grad_();
  optim::RMSprop rmsprop({w}, {.alpha = 0.5, .centered = true});
  Generator random(0);
  w.set_grad(randn({64}, random));
  for (int i = 0; i < 100; ++i) rmsprop.step();
  EXPECT_TRUE(all(isfinite(w)).item());
}

TEST(Muon, GivesAdamWWhatIsNotAHiddenMatrix) {
  const auto matrix = [] { return ones({3, 2}).requires_grad_(); };
  const Parameters parameters{{matrix(), "table", Role::embedding},
                              {matrix(), "hidden", Role::matrix},
                              {matrix(), "gain"},
                              {matrix(), "head", Role::matrix}};
  optim::Muon muon(parameters, {.lr = 0.02});
  const Tensor twin = matrix();
  optim::AdamW adamw({twin}, {.lr = 0.003, .beta2 = 0.99, .weight_decay = 0});
  for (const double gradient : {1.0, -3.0}) {
    step_with(muon, gradient);
    step_with(adamw, gradient);
  }
  for (const int i : {0, 2, 3}) EXPECT_THAT(parameters[i], is_close(twin)) << i;
  EXPECT_THAT(muon.state(parameters[1])["momentum_buffer"], has_shape({3, 2}));

  muon.configure("adamw_head=false");
  step_with(muon, 1);
  EXPECT_THAT(muon.state(parameters[3])["momentum_buffer"], has_shape({3, 2}));
}

TEST(Muon, TakesTheLastMatrixWhenTheHeadIsTied) {
  nn::Embedding table(5, 3);
  nn::Linear head(3, 5);
  head.weight = table.weight;
  const nn::Sequential net(std::move(table), nn::Linear(3, 3), std::move(head));
  optim::Muon muon(net.parameters());
  step_with(muon, 1);
  EXPECT_THAT(muon.state(net.parameters()[1])["momentum_buffer"], has_shape({3, 3}));
  EXPECT_THAT(muon.state(net.parameters()[0])["exp_avg"], has_shape({5, 3}));
}

TEST(Muon, IsAccurateInF32AtAnyRankAndAspect) {
  Generator random(0);
  for (const Shape& shape : {Shape{40, 160}, Shape{160, 40}, Shape{50, 50}}) {
    for (const int64_t rank : {1, 5, 40}) {
      const Tensor gradient = matmul(randn({shape[0], rank}, random) * exp(2 * randn({rank}, random)),
                                     randn({rank, shape[1]}, random));
      const auto moved = [&](DType dtype) {
        const Tensor w = zeros(shape, dtype).requires_grad_();
        w.set_grad(gradient.to(dtype).clone());
        optim::Muon({w}, {.lr = 1}).step();
        return w.detach().to(DType::f64);
      };
      const Tensor exact = moved(DType::f64);
      EXPECT_LT(norm(moved(DType::f32) - exact).item(), 1e-3 * norm(exact).item())
          << shape << " of rank " << rank;
    }
  }
}

TEST(SOAP, ConvergesOnEveryShape) {
  for (const Shape& shape :
       {Shape{12, 3}, Shape{3, 12}, Shape{1, 9}, Shape{4, 2, 3}, Shape{20, 6}, Shape{5}}) {
    for (const DType dtype : {DType::f32, DType::f64}) {
      Generator random(3);
      const Tensor w = zeros(shape, dtype).requires_grad_(), target = randn(shape, random, dtype);
      const Tensor weights = exp(randn(shape, random, dtype));
      optim::SOAP soap({w}, {.lr = 0.1, .weight_decay = 0, .max_precondition_dim = 16});
      optim::CosineAnnealingLR schedule(soap, 400);
      for (int i = 0; i < 400; ++i, schedule.step())
        soap.step([&] { return sum(weights * square(w - target)); });
      EXPECT_THAT(w, is_close(target, Tolerance{.atol = 1e-2})) << shape;
    }
  }
}

TEST(Newton, SolvesAQuadraticInOneStep) {
  const Tensor x = leaf({-5, -2}), y = leaf({4});
  optim::Newton({x, y}).step(
      [&] { return 0.1 * square(x[0] - 1) + 2 * square(x[1] - x[0]) + sum(square(y + x[1])); });
  EXPECT_THAT(x, has_values({1, 1}));
  EXPECT_THAT(y, has_values({-1}));
}

TEST(Newton, NamesWhatItCannotSolve) {
  const Tensor x = leaf({1, 2}), wide = zeros({5000}).requires_grad_();
  EXPECT_FAILS(optim::Newton({x}).step([&] { return sum(x); }), "singular", "damping");
  EXPECT_FAILS(optim::Newton({wide}).step([&] { return sum(square(wide)); }), "5000", "LBFGS");
  optim::Newton({x}, {.damping = 2}).step([&] { return sum(x); });
  EXPECT_THAT(x, has_values({0.5, 1.5}));
}

TEST(LBFGS, BacksAwayFromWhereTheLossIsNaN) {
  const Tensor x = leaf({0.5});
  optim::LBFGS({x}, {.lr = 8, .max_iter = 100}).step([&] { return sum(10 * x - log(x)); });
  EXPECT_THAT(x, has_values({0.1}, Tolerance{.atol = 1e-4}));
}

}  // namespace
}  // namespace gradus::test
