#include <gradus/tests/support/tensors.hpp>

#include <thread>

namespace gradus::test {
namespace {

using autograd::Context;
using autograd::grad;

Tensor variable(const std::vector<double>& values) { return tensor(values).requires_grad_(); }

TEST(Engine, RunsAndDropsAMillionStepsWithoutRecursion) {
  const Tensor x = variable({1});
  const auto chain = [&x](int steps) {
    Tensor y = x;
    for (int i = 0; i < steps; ++i) y = y + y * 1e-6;
    return y;
  };
  chain(1'000'000).backward();
  EXPECT_THAT(x.grad(), has_values({std::pow(1 + 1e-6, 1e6)}, Tolerance{.rtol = 1e-9}));
  chain(300'000);
}

TEST(Engine, FreesAnOpThatSavedItsOutput) {
  const auto witness = std::make_shared<float>(1);
  {
    const Tensor y(Array::borrow(witness.get(), {}, {}, DType::f32, witness));
    const Tensor result = autograd::record("keeps", y, {ones({}).requires_grad_()}, autograd::save(y),
                                           [](const Context& c) { return c.grad() * c.saved(0); });
    EXPECT_EQ(witness.use_count(), 2);
  }
  EXPECT_EQ(witness.use_count(), 1);
}

TEST(Engine, RunsEachNodeAfterAllItsUsers) {
  const Tensor a = variable({1}), b = a + a;
  (b + b).backward();
  EXPECT_THAT(a.grad(), has_values({4}));
}

TEST(Engine, RefusesASecondPassUnlessTheGraphIsRetained) {
  const Tensor x = variable({3}), y = square(x * 2);
  y.backward({.retain_graph = true});
  y.backward();
  EXPECT_THAT(x.grad(), has_values({48}));
  EXPECT_FAILS(y.backward(), "retain_graph");
}

TEST(Engine, UndoesBroadcastsOnBothSides) {
  const Tensor a = ones({2, 1}).requires_grad_(), b = ones({1, 3}).requires_grad_();
  sum(a + b).backward();
  EXPECT_THAT(a.grad(), is_identical(full({2, 1}, 3.0)));
  EXPECT_THAT(b.grad(), is_identical(full({1, 3}, 2.0)));
}

TEST(Engine, GivesEachLeafItsOwnGradient) {
  const Tensor x = variable({1, 2}), y = variable({3, 4}), weights = tensor({1.0, 1.0}, DType::f64);
  (x + y).backward(weights);
  x.grad().mul_(5);
  EXPECT_THAT(y.grad(), has_values({1, 1}));
  EXPECT_THAT(weights, has_values({1, 1}));
}

TEST(Engine, NamesTheOpWhoseSavedTensorChanged) {
  const Tensor x = variable({1, 2}), y = sum(sin(x));
  x.detach()[1].add_(1);
  EXPECT_FAILS(y.backward(), "sin", "in place");

  const Tensor z = exp(x), total = sum(z);
  z.detach().zero_();
  EXPECT_FAILS(total.backward(), "exp", "in place");

  const Tensor index = tensor({0}), picked = index_select(x, 0, index);
  index.fill_(1);
  EXPECT_FAILS(picked.backward(), "index_select", "in place");
}

TEST(Engine, AllowsInPlaceUpdatesOfVariablesOnlyUnderNoGrad) {
  const Tensor x = variable({1});
  EXPECT_FAILS(x.add_(1), "NoGrad");
  EXPECT_FAILS(zeros({1}, DType::f64).add_(x), "x = x + y");
  const NoGrad guard;
  EXPECT_THAT(x -= 0.25, has_values({0.75}));
}

TEST(Engine, NoGradIsScopedAndPerThread) {
  const Tensor x = variable({1});
  {
    const NoGrad guard;
    EXPECT_FALSE((x * 2).requires_grad());
    std::thread([&x] { EXPECT_TRUE((x * 2).requires_grad()); }).join();
    const GradMode inner(true);
    EXPECT_TRUE((x * 2).requires_grad());
  }
  EXPECT_TRUE((x * 2).requires_grad());
}

TEST(Engine, DetachCutsTheGraph) {
  const Tensor x = variable({3});
  (x * x.detach()).backward();
  EXPECT_THAT(x.grad(), has_values({3}));
}

TEST(Engine, AddsToGradientsUntilTheyAreDropped) {
  const Tensor x = variable({1, 2, 3});
  for (int i = 0; i < 2; ++i) sum(x.slice(0, 1) * 2).backward();
  EXPECT_THAT(x.grad(), has_values({0, 4, 4}));
  x.set_grad({});
  sum(x).backward();
  EXPECT_THAT(x.grad(), has_values({1, 1, 1}));
}

TEST(Engine, FrozenLeavesGetNoGradient) {
  const Tensor x = variable({2}), frozen = variable({5}).requires_grad_(false);
  (x * frozen).backward();
  EXPECT_FALSE(frozen.grad().defined());
  EXPECT_THAT(x.grad(), has_values({5}));
}

TEST(Grad, ReturnsGradientsOfLeavesAndInnerTensorsAndStoresNone) {
  const Tensor x = variable({2}), inner = x * 3, y = square(inner);
  const std::vector<Tensor> gradients = grad(y, {inner, x, y, x});
  EXPECT_THAT(gradients,
              testing::ElementsAre(has_values({12}), has_values({36}), has_values({1}), has_values({36})));
  EXPECT_FALSE(x.grad().defined());
  EXPECT_FALSE(gradients[1].requires_grad());
}

TEST(Grad, DifferentiatesItsOwnResults) {
  const Tensor x = variable({2});
  Tensor y = pow(x, 4);
  for (const double expected : {32, 48, 48, 24}) {
    y = grad(y, {x}, {.create_graph = true})[0];
    EXPECT_THAT(y, has_values({expected}));
  }
}

TEST(Grad, WeightsAVectorOutput) {
  const Tensor x = variable({1, 2});
  EXPECT_THAT(grad(square(x), {x}, {.grad_output = tensor({10.0, 100.0}, DType::f64)})[0],
              has_values({20, 400}));
  EXPECT_FAILS(grad(square(x), {x}), "[2]");
  EXPECT_FAILS(grad(square(x), {x}, {.grad_output = ones({3}, DType::f64)}), "[3]");
}

TEST(Grad, ReportsUnusedInputs) {
  const Tensor x = variable({1}), unused = variable({1});
  EXPECT_FAILS(grad(x * 2, {unused}), "allow_unused");
  EXPECT_FALSE(grad(x * 2, {unused}, {.allow_unused = true})[0].defined());
  EXPECT_FAILS(grad(x * 2, {ones({1})}));
  EXPECT_FAILS(ones({1}).backward(), "gradient");
}

TEST(Grad, ListsLeaves) {
  const Tensor a = variable({1}), b = variable({2});
  EXPECT_THAT(autograd::leaves(a * b + a), testing::UnorderedElementsAre(a.node(), b.node()));
}

TEST(Anomaly, NamesTheFirstOpThatYieldsANaN) {
  const Tensor x = variable({-1});
  EXPECT_THAT(log(x), has_values({NAN}));
  const autograd::DetectAnomaly guard;
  EXPECT_FAILS(exp(log(x)), "log", "NaN");
  const Tensor finite = sqrt(x + 1) * 0;
  EXPECT_FAILS(finite.backward(), "sqrt", "NaN");
}

TEST(UserOp, SendsGradientsOnlyWhereNeeded) {
  const Tensor a = variable({2}), b = tensor({3.0}, DType::f64);
  const Tensor y =
      autograd::record("product", a.detach() * b, {a, b}, autograd::save(a, b), [](const Context& c) {
        EXPECT_TRUE(c.needs(0));
        EXPECT_FALSE(c.needs(1));
        return std::array{c.grad() * c.saved(1), Tensor()};
      });
  y.backward();
  EXPECT_THAT(a.grad(), has_values({3}));
}

TEST(UserOp, MistakesAreNamed) {
  const Tensor x = variable({1, 2});
  const auto run = [&x](auto backward) {
    sum(autograd::record("mine", x.detach() * 2, {x}, backward)).backward();
  };
  EXPECT_FAILS(run([](const Context&) { return ones({3}, DType::f64); }), "mine", "[3]");
  EXPECT_FAILS(run([](const Context& c) { return c.saved(0); }), "mine");
  EXPECT_FAILS(run([](const Context& c) { return std::array{c.grad(), c.grad()}; }), "mine");
}

TEST(UserOp, AnExceptionLeavesTheEngineUsable) {
  const Tensor x = variable({1, 2});
  const Tensor y = autograd::record("throws", x.detach() * 2, {x},
                                    [](const Context&) -> Tensor { throw std::logic_error("mine"); });
  EXPECT_THROW(sum(exp(y)).backward(), std::logic_error);
  EXPECT_TRUE(is_grad_enabled());
  sum(x * 3).backward();
  EXPECT_THAT(x.grad(), has_values({3, 3}));
}

TEST(UserOp, MayRunAPassInsideItsOwn) {
  const Tensor x = variable({3});
  const Tensor y =
      autograd::record("recomputed", square(x.detach()), {x}, autograd::save(x), [](const Context& c) {
        const GradMode recording(true);
        const Tensor input = c.saved(0).detach().requires_grad_();
        return grad(square(input), {input}, {.grad_output = c.grad()})[0];
      });
  (y * 2).backward();
  EXPECT_THAT(x.grad(), has_values({12}));
}

TEST(GradientObserver, SeesEachLeafOnceItIsComplete) {
  struct Observer : autograd::GradientObserver {
    std::vector<double> seen;
    void on_gradient(const autograd::Node& leaf) override { seen.push_back(leaf.grad.item()); }
  } observer;
  const Tensor x = variable({3});
  (x * x + x).backward();
  EXPECT_THAT(observer.seen, testing::ElementsAre(7));
}

TEST(Backward, LeavesEveryGradientAsItWasAfterAnError) {
  const Tensor x = variable({3}), w = variable({5});
  const Tensor broken = autograd::record("broken", x.detach().clone(), {x},
                                         [](const autograd::Context&) -> Tensor { fail("no gradient"); });
  EXPECT_THROW((broken * w).backward(), Error);
  EXPECT_FALSE(w.grad().defined());
}

TEST(Backward, AddsUpOverlappingSlicesInAnyOrder) {
  const Tensor x = variable({0, 0, 0, 0, 0});
  const Tensor most = sum(x.slice(0, 1, 4)), spaced = sum(x.slice(0, 0, 5, 2)) * 10, one = x[3] * 100;
  EXPECT_THAT(autograd::grad(most + spaced + one, {x}, {.retain_graph = true})[0].to_vector<double>(),
              testing::ElementsAre(10, 1, 11, 101, 10));
  EXPECT_THAT(autograd::grad(most, {x})[0].to_vector<double>(), testing::ElementsAre(0, 1, 1, 1, 0));
}

// `x[0] = y` would only rename a temporary.
static_assert(!std::is_assignable_v<Tensor, Tensor> && std::is_assignable_v<Tensor&, Tensor>);

TEST(Item, KeepsEveryDigitOfAnInteger) {
  EXPECT_EQ(tensor(INT64_MAX).item<int64_t>(), INT64_MAX);
  EXPECT_EQ(tensor(2.5).item<float>(), 2.5F);
}

}  // namespace
}  // namespace gradus::test
