// What every optimizer promises, a user's own included.

#include <gradus/tests/optim/signum.hpp>
#include <gradus/tests/support/tensors.hpp>

namespace gradus::test {
namespace {

/// A small regression with a matrix, a vector and a number to learn.
struct Problem {
  Generator random{7};
  Tensor x = randn({24, 5}, random, DType::f64), y = randn({24, 3}, random, DType::f64);
  Tensor w = randn({3, 5}, random, DType::f64).requires_grad_();
  Tensor b = randn({3}, random, DType::f64).requires_grad_();
  Tensor gain = full({}, 1.0, DType::f64).requires_grad_();

  [[nodiscard]] Parameters parameters() const { return {w, b, gain}; }
  [[nodiscard]] Tensor loss() const {
    return mean(square(matmul(x, w.transpose(0, 1)) + b - y)) + square(square(gain - 2));
  }
  [[nodiscard]] Tensor weights() const { return cat({w.reshape({-1}), b, gain.reshape({1})}).detach(); }
  void train(optim::Optimizer& optimizer, int steps) const {
    for (int i = 0; i < steps; ++i) optimizer.step([this] { return loss(); });
  }
};

class Contract : public testing::TestWithParam<std::string> {
 protected:
  static std::unique_ptr<optim::Optimizer> make(const Parameters& parameters) {
    return optim::make(GetParam(), parameters);
  }
  /// The weights of an undisturbed run.
  static Tensor plain_run(int steps) {
    const Problem fresh;
    fresh.train(*make(fresh.parameters()), steps);
    return fresh.weights();
  }

  Problem problem;
};

INSTANTIATE_TEST_SUITE_P(Every, Contract, testing::ValuesIn(every_optimizer()),
                         [](const auto& spec) { return test_name(spec.param); });

TEST_P(Contract, LowersTheLoss) {
  const auto optimizer = make(problem.parameters());
  const double typical = optim::parse_spec(GetParam()).entry.usage.typical_lr;
  if (typical > 0) optimizer->set_lr(typical);
  const double before = problem.loss().item();
  problem.train(*optimizer, 300);
  EXPECT_LT(problem.loss().item(), 0.6 * before);
}

TEST_P(Contract, ReturnsTheLossBeforeTheStep) {
  const double before = problem.loss().item();
  EXPECT_EQ(make(problem.parameters())->step([&] { return problem.loss(); }).item(), before);
}

TEST_P(Contract, StandsStillAtARateOfZero) {
  const auto optimizer = make(problem.parameters());
  optimizer->set_lr(0);
  problem.train(*optimizer, 3);
  EXPECT_THAT(problem.weights(), is_identical(Problem().weights()));
}

TEST_P(Contract, LeavesUnusedFrozenAndEmptyParametersAlone) {
  const Tensor unused = ones({2, 2}, DType::f64).requires_grad_(),
               nothing = zeros({0, 3}, DType::f64).requires_grad_();
  problem.b.requires_grad_(false);
  const auto optimizer = make({unused, problem.w, problem.b, nothing});
  for (int i = 0; i < 3; ++i) optimizer->step([&] { return problem.loss() + sum(nothing); });
  EXPECT_THAT(unused, has_values({1, 1, 1, 1}, exactly));
  EXPECT_THAT(problem.b, is_identical(Problem().b));
  EXPECT_THAT(problem.w, testing::Not(is_identical(Problem().w)));
}

TEST_P(Contract, ATiedParameterStepsOnce) {
  problem.train(*make({problem.w, problem.b, problem.w, problem.gain}), 4);
  EXPECT_THAT(problem.weights(), is_identical(plain_run(4)));
}

TEST_P(Contract, ZeroGradDropsTheGradients) {
  problem.loss().backward();
  make(problem.parameters())->zero_grad();
  for (const Tensor& p : problem.parameters()) EXPECT_FALSE(p.grad().defined());
}

TEST_P(Contract, AllWaysOfSteppingAgree) {
  const auto optimizer = make(problem.parameters());
  const auto with_backward = [&] {
    optimizer->zero_grad();
    Tensor loss = problem.loss();
    loss.backward();
    return loss;
  };
  if (optimizer->name() == "Newton") {
    EXPECT_FAILS(optimizer->step(with_backward), "must not call backward");
    return;
  }
  optimizer->step(with_backward);
  if (optimizer->needs_closure()) {
    EXPECT_FAILS(optimizer->step(), "function that computes the loss");
    const NoGrad no_grad;
    problem.train(*optimizer, 1);
  } else {
    with_backward();
    const Tensor gradient = problem.w.grad().clone();
    optimizer->step();
    EXPECT_THAT(problem.w.grad(), is_identical(gradient));
  }
  EXPECT_THAT(problem.weights(), is_identical(plain_run(2)));
}

TEST_P(Contract, AGraphFromBeforeTheStepIsRefused) {
  const auto optimizer = make(problem.parameters());
  const Tensor stale = sum(square(problem.w));
  problem.train(*optimizer, 2);
  EXPECT_FAILS(stale.backward(), "square");
}

TEST_P(Contract, ResumesWithTheSameBits) {
  const auto optimizer = make(problem.parameters());
  problem.train(*optimizer, 5);
  const StateDict saved = optimizer->state_dict();
  const Problem resumed;
  for (std::size_t i = 0; i < 3; ++i)
    resumed.parameters()[i].set_data(problem.parameters()[i].detach().clone());
  problem.train(*optimizer, 6);  // The saved state is a copy, which these steps don't reach.

  const auto second = make(resumed.parameters());
  second->set_lr(0.123);
  second->load_state_dict(saved);
  EXPECT_EQ(second->settings(), optimizer->settings());
  resumed.train(*second, 6);
  EXPECT_THAT(resumed.weights(), is_identical(problem.weights()));

  second->load_state_dict(saved);  // Nor did those.
  optimizer->load_state_dict(second->state_dict());
  const StateDict again = optimizer->state_dict();
  ASSERT_EQ(again.size(), saved.size());
  for (const auto& [name, tensor] : saved) EXPECT_THAT(again.at(name), is_identical(tensor)) << name;
}

TEST_P(Contract, AFaultyStateChangesNothing) {
  const auto optimizer = make(problem.parameters());
  problem.train(*optimizer, 2);
  StateDict saved = optimizer->state_dict();
  saved["group.0.lr"] = optim::saved_number(0.5);
  problem.train(*optimizer, 1);
  for (const auto& [name, tensor] : saved) {
    StateDict faulty = saved;
    faulty[name] = zeros({7, 7});
    EXPECT_FAILS(optimizer->load_state_dict(faulty), name, "[7, 7]");
    faulty.erase(name);
    EXPECT_FAILS(optimizer->load_state_dict(faulty), name, "missing");
  }
  saved["state.stranger"] = zeros({1});
  EXPECT_FAILS(optimizer->load_state_dict(saved), "stranger", "not expected");
  problem.train(*optimizer, 1);
  EXPECT_THAT(problem.weights(), is_identical(plain_run(4)));
}

TEST_P(Contract, GroupsAreLikeSeparateOptimizers) {
  const auto both = make({problem.w});
  if (both->needs_closure()) {
    EXPECT_FAILS(both->add_param_group({problem.b}, ""), "one group");
    return;
  }
  both->add_param_group({problem.b, problem.gain}, "lr=0.03");
  problem.train(*both, 4);

  const Problem apart;
  const auto first = make({apart.w}), second = make({apart.b, apart.gain});
  second->set_lr(0.03);
  for (int i = 0; i < 4; ++i) {
    second->zero_grad();
    apart.train(*first, 1);
    second->step();
  }
  EXPECT_THAT(problem.weights(), is_identical(apart.weights()));
}

TEST_P(Contract, RefusesEveryBadOptionByName) {
  const auto optimizer = make(problem.parameters());
  const std::string settings = optimizer->settings();
  for (const auto& [option, value] : optim::split_assignments("test", settings)) {
    for (const double bad : {-1.0, std::nan(""), HUGE_VAL}) {
      EXPECT_FAILS(optimizer->set_option(option, bad), std::string(option));
    }
  }
  EXPECT_EQ(optimizer->settings(), settings);
  optimizer->configure(settings);
  EXPECT_EQ(optimizer->settings(), settings);
}

TEST_P(Contract, FollowsAParameterIntoAnotherTypeOrShape) {
  const auto optimizer = make(problem.parameters());
  problem.train(*optimizer, 3);
  for (const Tensor& p : {problem.w, problem.b, problem.gain, problem.x, problem.y})
    p.set_data(p.detach().to(DType::f32));
  problem.train(*optimizer, 3);
  // SOAP's basis for a matrix of low rank depends on rounding.
  EXPECT_THAT(problem.weights().to(DType::f64),
              is_close(plain_run(6), Tolerance{.atol = optimizer->name() == "SOAP" ? 0.02 : 1e-4}));

  problem.w.set_data(ones({3, 2}));
  problem.x = problem.x.slice(1, 0, 2);
  const double before = problem.loss().item();
  problem.train(*optimizer, 5);
  EXPECT_LT(problem.loss().item(), before);
}

TEST_P(Contract, UpdatesAStridedParameterInPlace) {
  const Tensor columns = problem.w.detach().transpose(0, 1).clone();
  problem.w = columns.transpose(0, 1).detach().requires_grad_();
  problem.train(*make(problem.parameters()), 3);
  EXPECT_THAT(problem.weights(), is_close(plain_run(3), Tolerance{.atol = 1e-7}));
  EXPECT_THAT(columns.transpose(0, 1), is_identical(problem.w));
}

TEST_P(Contract, GivesTheSameBitsOnAnyNumberOfThreads) {
  const int threads = get_num_threads();
  const auto run = [](int count) {
    set_num_threads(count);
    Generator random(1);
    Parameters parameters;
    const bool small = GetParam().starts_with("newton");
    for (const Shape& shape : {Shape{small ? 5 : 40013}, Shape{small ? 2 : 67, 33}, Shape{7}}) {
      parameters.emplace_back(randn(shape, random).requires_grad_());
    }
    const auto optimizer = make(parameters);
    for (int i = 0; i < 4; ++i) {
      optimizer->step(
          [&] { return sum(square(parameters[0])) + sum(exp(parameters[1])) + sum(square(parameters[2])); });
    }
    return cat({parameters[0], parameters[1].reshape({-1}), parameters[2]});
  };
  const Tensor alone = run(1);
  EXPECT_THAT(run(3), is_identical(alone));
  set_num_threads(threads);
}

TEST_P(Contract, ANaNGradientShowsInTheWeights) {
  if (GetParam() == "signum") return;  // sign(NaN) is 0.
  const auto optimizer = make(problem.parameters());
  for (int i = 0; i < 2; ++i) optimizer->step([&] { return problem.loss() * std::nan(""); });
  EXPECT_TRUE(all(isnan(problem.weights())).item());
}

}  // namespace
}  // namespace gradus::test
