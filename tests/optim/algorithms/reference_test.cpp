// Every algorithm against its reference, on recorded gradients (tests/fixtures/optimizers.py).

#include <gradus/gradus.hpp>
#include <gradus/tests/support/tensors.hpp>

#include <set>

namespace gradus::test {
namespace {

const StateDict& recorded() {
  static const StateDict tensors = [] {
    StateDict all = fixture("optimizers").tensors;
    all.merge(fixture("optax_optimizers").tensors);
    return all;
  }();
  return tensors;
}

/// The recorded tensors whose names start with `prefix`, by the rest of their names.
StateDict recorded_under(const std::string& prefix) {
  StateDict found;
  for (const auto& [name, tensor] : recorded()) {
    if (name.starts_with(prefix)) found[name.substr(prefix.size())] = tensor;
  }
  return found;
}

Tensor start_like(const Tensor& weights) {
  return recorded().at("start").to(weights.dtype()).reshape(weights.shape()).clone().requires_grad_();
}

/// Feeds the optimizer the recorded gradients, and stacks its weights at the kept steps.
Tensor follow(optim::Optimizer& optimizer, optim::Schedule* schedule = nullptr) {
  const Tensor& weights = optimizer.parameters()[0];
  const Tensor gradients = recorded().at("gradients").to(weights.dtype());
  std::vector<Tensor> path;
  for (int64_t t = 0; t < gradients.size(0); ++t) {
    optimizer.step([&] { return sum(weights * gradients[t].reshape(weights.shape())); });
    if (schedule != nullptr) schedule->step();
    path.push_back(weights.detach().clone());
  }
  return index_select(stack(path), 0, recorded().at("kept steps") - 1);
}

Tensor path_of(const std::string& spec, const Tensor& expected) {
  return follow(*optim::make(spec, {start_like(expected[0])}));
}

TEST(Reference, EveryAlgorithmFollowsItsReferenceInF64) {
  std::set<std::string> covered{"gd", "minibatch", "newton", "signum"};  // The first two are sgd.
  for (const auto& [spec, expected] : recorded_under("path ")) {
    EXPECT_THAT(path_of(spec, expected), is_close(expected, Tolerance{.atol = 1e-10})) << spec;
    covered.insert(optim::parse_spec(spec).entry.name);
  }
  for (const optim::Entry& entry : optim::catalogue())
    EXPECT_TRUE(covered.contains(entry.name)) << entry.name;
}

TEST(Reference, FollowsPyTorchInF32) {
  const StateDict cases = recorded_under("f32 path ");
  ASSERT_GE(cases.size(), 20);
  for (const auto& [spec, expected] : cases) {
    EXPECT_THAT(path_of(spec, expected), is_close(expected, Tolerance{.atol = 1e-5})) << spec;
  }
}

TEST(Reference, MuonIsNearPyTorchsWhichRoundsToBfloat16) {
  const Tensor expected = recorded().at("bfloat16 path muon:lr=0.02");
  const Tensor moved = expected[-1] - start_like(expected[0]).detach();
  EXPECT_LT(norm(path_of("muon:lr=0.02", expected)[-1] - expected[-1]).item(), 0.02 * norm(moved).item());
}

TEST(Reference, ScheduleFreeIsEvaluatedAtOptaxsAverage) {
  const StateDict cases = recorded_under("eval ");
  ASSERT_EQ(cases.size(), 3);
  for (const auto& [spec, expected] : cases) {
    const Tensor weights = start_like(expected);
    const auto optimizer = optim::make(spec, {weights});
    const Tensor trained = follow(*optimizer)[-1];
    optimizer->eval();
    optimizer->eval();
    EXPECT_THAT(weights, is_close(expected, Tolerance{.atol = 1e-10})) << spec;
    EXPECT_FAILS(optimizer->step(), "train()");
    EXPECT_EQ(optimizer->state(weights).step, 100);
    optimizer->train();
    EXPECT_THAT(weights, is_identical(trained));
  }
}

TEST(Reference, OneCycleMovesTheMomentumAsInPyTorch) {
  for (const std::string name : {"adam", "sgd"}) {
    const Tensor expected = recorded().at("one-cycle " + name);
    const auto optimizer = optim::make(name, {start_like(expected[0])});
    optim::OneCycleLR schedule(*optimizer, 0.05, 100);
    EXPECT_THAT(follow(*optimizer, &schedule), is_close(expected, Tolerance{.atol = 1e-10})) << name;
  }
}

TEST(Reference, AveragedWeightsFollowPyTorch) {
  const Tensor weights = zeros({36}, DType::f64), gradients = recorded().at("gradients").to(DType::f64);
  optim::AveragedWeights average({weights}, {.decay = 0.9});
  for (int64_t t = 0; t < gradients.size(0); ++t) {
    weights.copy_(gradients[t]);
    average.update();
  }
  average.apply();
  EXPECT_THAT(weights, is_close(recorded().at("averaged weights")));
}

TEST(Reference, LBFGSSolvesRosenbrockAsPyTorchDoes) {
  for (const auto& [index, path] : recorded_under("rosenbrock ")) {
    int64_t evaluations = 0;
    const auto solve = [&](int64_t max_iter) {
      Tensor x = path[0].clone().requires_grad_();
      evaluations = 0;
      optim::LBFGS({x}, {.max_iter = max_iter, .max_eval = 10000}).step([&] {
        ++evaluations;
        const Tensor head = x.slice(0, 0, -1);
        return sum(100 * square(x.slice(0, 1) - square(head)) + square(1 - head));
      });
      return x;
    };
    for (int64_t n = 1; n < path.size(0); ++n)
      EXPECT_THAT(solve(n), is_close(path[n], Tolerance{.atol = 1e-9})) << n;
    EXPECT_THAT(solve(1000), is_close(ones_like(path[0]), Tolerance{.atol = 1e-4}));
    EXPECT_LE(evaluations, 1.1 * recorded().at("evaluations " + index).item());
    RecordProperty("evaluations_" + index,
                   join(evaluations, " against ", recorded().at("evaluations " + index).item()));
  }
}

}  // namespace
}  // namespace gradus::test
