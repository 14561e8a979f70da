#include <gradus/tests/support/tensors.hpp>

namespace gradus::test {
namespace {

using autograd::gradcheck;

Tensor random_variable(const Shape& shape) { return randn(shape, DType::f64).requires_grad_(); }

TEST(ThirdOrder, ThroughAnMlpWithEachActivationAndLoss) {
  using F = autograd::UnaryFunction;
  manual_seed(1);
  const Tensor target = rand({2, 2}, DType::f64), classes = tensor({1, 0}),
               weight = tensor({0.5, 2.0}, DType::f64);
  const std::map<std::string, F> activations = {{"relu", [](auto& x) { return relu(x); }},
                                                {"tanh", [](auto& x) { return tanh(x); }},
                                                {"sigmoid", [](auto& x) { return sigmoid(x); }},
                                                {"gelu", [](auto& x) { return gelu(x); }},
                                                {"silu", [](auto& x) { return silu(x); }},
                                                {"leaky_relu", [](auto& x) { return leaky_relu(x, 0.2); }},
                                                {"elu", [](auto& x) { return elu(x, 0.7); }},
                                                {"softplus", [](auto& x) { return softplus(x, 2); }},
                                                {"sin", [](auto& x) { return sin(x); }},
                                                {"softmax", [](auto& x) { return softmax(x, 1); }}};
  const std::map<std::string, F> losses = {
      {"mse", [&](auto& y) { return mse_loss(y, target); }},
      {"l1", [&](auto& y) { return l1_loss(y, target); }},
      {"huber", [&](auto& y) { return huber_loss(y, target); }},
      {"bce", [&](auto& y) { return binary_cross_entropy_with_logits(y, target, {.pos_weight = weight}); }},
      {"nll", [&](auto& y) { return nll_loss(log_softmax(y, 1), classes); }},
      {"cross_entropy", [&](auto& y) { return cross_entropy(y, classes); }},
      {"smoothed",
       [&](auto& y) { return cross_entropy(y, classes, {.weight = weight, .label_smoothing = 0.1}); }}};
  for (const auto& activation : activations) {
    for (const auto& loss : losses) {
      const auto mlp = [&](const Tensor& x, const Tensor& w1, const Tensor& b1, const Tensor& w2) {
        return loss.second(linear(activation.second(linear(x, w1, b1)), w2));
      };
      EXPECT_NO_THROW(gradcheck(
          mlp,
          {random_variable({2, 1}), random_variable({2, 1}), random_variable({2}), random_variable({2, 2})},
          {.rtol = 1e-5, .order = 3}))
          << activation.first << " with " << loss.first;
    }
  }
}

TEST(ThirdOrder, ThroughActivationsFusedIntoALinearLayer) {
  manual_seed(2);
  for (const Activation activation : {Activation::relu, Activation::tanh}) {
    const auto layer = [=](const Tensor& x, const Tensor& w, const Tensor& b) {
      return square(linear(x, w, b, activation));
    };
    EXPECT_TRUE(gradcheck(layer, {random_variable({2, 3}), random_variable({2, 3}), random_variable({2})},
                          {.order = 3}));
  }
}

/// x^3, with a gradient that is only right up to the given order.
Tensor cube_right_up_to(int order, const Tensor& x) {
  return autograd::record(
      "cube", pow(x.detach(), 3), {x}, autograd::save(x), [order](const autograd::Context& c) {
        return c.grad() * (order == 0 ? 2 : 3) * square(order == 1 ? c.saved(0).detach() : c.saved(0));
      });
}

TEST(Gradcheck, FindsTheOrderAtWhichAGradientIsWrong) {
  const Tensor x = tensor({1.0, 2.0}, DType::f64).requires_grad_();
  const auto check = [&x](int right_up_to, int order) {
    return gradcheck([=](const Tensor& a) { return cube_right_up_to(right_up_to, a); }, {x},
                     {.order = order});
  };
  EXPECT_FAILS(check(0, 1), "order 1", "input 0", "is 2,");
  EXPECT_TRUE(check(1, 1));
  EXPECT_FAILS(check(1, 3), "order 2");
  EXPECT_TRUE(check(9, 4));
  EXPECT_THAT(x, has_values({1, 2}, exactly));
  EXPECT_FALSE(x.grad().defined());
}

TEST(Gradcheck, FindsAMissingGradient) {
  EXPECT_FAILS(gradcheck([](const Tensor& x) { return x.detach() * 2; }, {random_variable({1})}), "is 0,");
}

TEST(Gradcheck, TakesStridedInputsListsAndConstants) {
  EXPECT_TRUE(gradcheck(
      matmul, {randn({3, 2}, DType::f64).transpose(0, 1).requires_grad_(), randn({3}, DType::f64)}));
  EXPECT_TRUE(gradcheck([](const std::vector<Tensor>& x) { return cat(x); },
                        {random_variable({1}), random_variable({2})}));
}

TEST(Gradcheck, RefusesWhatItCannotCheck) {
  const auto f = [](const Tensor& x) { return exp(x); };
  EXPECT_FAILS(gradcheck(f, {ones({1}).requires_grad_()}), ".to(DType::f64)");
  EXPECT_FAILS(gradcheck(f, {ones({1}, DType::f64)}), "requires_grad_");
  EXPECT_FAILS(gradcheck(f, {random_variable({1}).expand({2})}), "expanded");
  EXPECT_FAILS(gradcheck(f, {random_variable({1})}, {.eps = 0}), "eps");
  EXPECT_FAILS(gradcheck(f, {random_variable({1})}, {.order = 0}), "order");
}

TEST(Jacobian, HasTheOutputsDimensionsFirst) {
  const Tensor a = tensor({{1.0, 2.0}, {3.0, 4.0}, {5.0, 6.0}});
  const NoGrad guard;
  EXPECT_THAT(autograd::jacobian([&a](const Tensor& x) { return matmul(a, x); }, ones({2})), is_identical(a));
  EXPECT_THAT(autograd::jacobian([&a](const Tensor&) -> const Tensor& { return a; }, ones({4})),
              is_identical(zeros({3, 2, 4})));
}

TEST(Hessian, OfRosenbrocksFunction) {
  const auto f = [](const Tensor& x) { return square(1 - x[0]) + 100 * square(x[1] - square(x[0])); };
  EXPECT_THAT(autograd::hessian(f, ones({2})), is_close(tensor({{802.0, -400.0}, {-400.0, 200.0}})));
  EXPECT_THAT(autograd::hessian([](const Tensor& x) { return sum(x); }, ones({2})),
              is_identical(zeros({2, 2})));
  EXPECT_TRUE(gradcheck([&f](const Tensor& x) { return autograd::hessian(f, x, {.create_graph = true}); },
                        {random_variable({2})}));
  EXPECT_FAILS(autograd::hessian([](const Tensor& x) { return x; }, ones({2})), "hessian", "[2]");
}

}  // namespace
}  // namespace gradus::test
