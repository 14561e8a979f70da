// Activations, losses and gradients far out in their tails keep their relative accuracy. The expected values
// are closed forms.

#include <gradus/tests/support/tensors.hpp>

#include <functional>
#include <numbers>

namespace gradus::test {
namespace {

class Tails : public testing::TestWithParam<DType> {
 protected:
  using Function = std::function<Tensor(const Tensor&)>;

  static Tensor values(const std::vector<double>& list) { return tensor(list, GetParam()); }
  static auto near(const std::vector<double>& expected) {
    return has_values(expected, Tolerance{.rtol = GetParam() == DType::f32 ? 2e-5 : 1e-12});
  }
  /// The gradient of sum(f), from both the fused and the differentiable path.
  static void expect_gradient(const Function& f, const std::vector<double>& at,
                              const std::vector<double>& expected) {
    for (const bool create_graph : {false, true}) {
      const Tensor x = values(at).requires_grad_();
      EXPECT_THAT(autograd::grad(sum(f(x)), {x}, {.create_graph = create_graph})[0], near(expected));
    }
  }
  static Function derivative(const Function& f) {
    return [f](const Tensor& x) { return autograd::grad(sum(f(x)), {x}, {.create_graph = true})[0]; };
  }

  const double tiny = std::exp(-40);  // 1 + tiny is 1, even in a double
};

TEST_P(Tails, OfActivations) {
  const Function logistic = [](const Tensor& x) { return sigmoid(x); },
                 hyperbolic = [](const Tensor& x) { return tanh(x); };
  expect_gradient(logistic, {-40, 0, 40}, {tiny, 0.25, tiny});
  expect_gradient(derivative(logistic), {-40, 40}, {tiny, -tiny});
  expect_gradient(hyperbolic, {-20, 0, 20}, {4 * tiny, 1, 4 * tiny});
  expect_gradient(derivative(hyperbolic), {-20, 20}, {8 * tiny, -8 * tiny});
  expect_gradient([](const Tensor& x) { return silu(x); }, {-40, 1e30}, {-39 * tiny, 1});
  expect_gradient(derivative([](const Tensor& x) { return silu(x); }), {-40, 40}, {-38 * tiny, -38 * tiny});
  expect_gradient([](const Tensor& x) { return elu(x); }, {-40, 1e30}, {tiny, 1});
  expect_gradient([](const Tensor& x) { return softplus(x); }, {-40, 1e30}, {tiny, 1});
  expect_gradient([](const Tensor& x) { return expm1(x); }, {-40}, {tiny});

  const double cumulative = std::erfc(8 / std::numbers::sqrt2) / 2;
  const double density = std::exp(-32) / std::sqrt(2 * std::numbers::pi);
  EXPECT_THAT(gelu(values({-8})), near({-8 * cumulative}));
  expect_gradient([](const Tensor& x) { return gelu(x); }, {-8}, {cumulative - 8 * density});
}

TEST_P(Tails, OfBinaryCrossEntropy) {
  const Tensor target = values({0, 1, 0, 1});
  const std::vector<double> logits = {-40, 40, 1e30, -1e30};
  for (const double weight : {1.0, 3.0}) {
    const Function loss = [&](const Tensor& x) {
      return binary_cross_entropy_with_logits(
          x, target, {.reduction = Reduction::none, .pos_weight = weight == 1 ? Tensor() : values({weight})});
    };
    EXPECT_THAT(loss(values(logits)), near({tiny, weight * tiny, 1e30, weight * 1e30}));
    EXPECT_THAT(loss(values({-INFINITY, INFINITY, INFINITY, -INFINITY})), near({0, 0, INFINITY, INFINITY}));
    expect_gradient(loss, logits, {tiny, -weight * tiny, 1, -weight});
    expect_gradient(derivative(loss), logits, {tiny, weight * tiny, 0, 0});
  }
}

TEST_P(Tails, OfSoftmaxAlongRowsAndDownColumns) {
  for (const int64_t columns : {1, 16}) {
    const auto logits = [=](const Tensor& x) { return x.unsqueeze(1).expand({2, columns}).contiguous(); };
    const Function log_p = [&](const Tensor& x) { return log_softmax(logits(x), 0)[0][0]; };
    EXPECT_THAT(log_p(values({41, 1})), near({-tiny}));
    expect_gradient(log_p, {41, 1}, {tiny, -tiny});
    expect_gradient([&](const Tensor& x) { return softmax(logits(x), 0)[0][0]; }, {41, 1}, {tiny, -tiny});
  }
  EXPECT_THAT(log_softmax(values({1e30, 1e30}), 0), near({-std::numbers::ln2, -std::numbers::ln2}));
}

TEST_P(Tails, OfPowersAndQuotients) {
  const double big = GetParam() == DType::f32 ? 1e30 : 1e250;
  for (const double x : {big, 1 / big}) {
    expect_gradient([=](const Tensor& z) { return 1 / z * x; }, {x}, {-1 / x});
    expect_gradient([=](const Tensor& z) { return pow(z, -1) * x; }, {x}, {-1 / x});
    expect_gradient([=](const Tensor& z) { return rsqrt(z) * std::sqrt(x); }, {x}, {-0.5 / x});
  }
}

TEST_P(Tails, AttentionGivesZerosWhereEveryScoreIsMinusInfinity) {
  const Tensor query = values({-INFINITY, 0}).reshape({2, 1}), key = ones({2, 1}, GetParam());
  EXPECT_THAT(scaled_dot_product_attention(query, key, key), has_values({0, 1}));
  EXPECT_THAT(ops::attention_weights(query, key, {}), has_values({0, 0, 0.5, 0.5}));
}

INSTANTIATE_TEST_SUITE_P(Reals, Tails, testing::Values(DType::f32, DType::f64),
                         [](const auto& each) { return std::string(to_string(each.param)); });

}  // namespace
}  // namespace gradus::test
