// Edge cases that other frameworks have got wrong.

#include <gradus/tests/support/tensors.hpp>

#include <numbers>

namespace gradus::test {
namespace {

using std::numbers::ln2;

Tensor gradient_of(const autograd::UnaryFunction& f, const Tensor& x) {
  return autograd::grad(sum(f(x.requires_grad_())), {x})[0];
}

TEST(Pitfalls, AnIndexUsedTwiceGetsBothGradients) {
  const Tensor twice = tensor({0, 0});
  EXPECT_THAT(gradient_of([&](const Tensor& x) { return index_select(x, 0, twice); }, ones({2, 1})),
              has_values({2, 0}));
  EXPECT_THAT(gradient_of([&](const Tensor& x) { return embedding(twice, x); }, ones({2, 1})),
              has_values({2, 0}));
  EXPECT_THAT(gradient_of([&](const Tensor& x) { return gather(x, 0, twice); }, ones({2})),
              has_values({2, 0}));
}

TEST(Pitfalls, KinksHaveAGradientOfZero) {
  for (const double p : {0.5, 1.0, 2.0, 3.0, double{INFINITY}}) {
    EXPECT_THAT(gradient_of([p](const Tensor& x) { return norm(x, p); }, zeros({2})), has_values({0, 0}))
        << p;
  }
  EXPECT_THAT(gradient_of([](const Tensor& x) { return pow(x, 0); }, zeros({1})), has_values({0}));
  EXPECT_THAT(gradient_of([](const Tensor& x) { return pow(x, zeros({1})); }, zeros({1})), has_values({0}));
  EXPECT_THAT(gradient_of([](const Tensor& x) { return stddev(x); }, ones({2})), has_values({0, 0}));
  EXPECT_THAT(gradient_of([](const Tensor& x) { return abs(x) + relu(x); }, zeros({1})), has_values({0}));
}

TEST(Pitfalls, TiedMaxima) {
  EXPECT_THAT(gradient_of([](const Tensor& x) { return amax(x); }, ones({2})), has_values({0.5, 0.5}));
  EXPECT_THAT(gradient_of([](const Tensor& x) { return max(x, 0).values; }, ones({2})), has_values({1, 0}));
  EXPECT_THAT(gradient_of([](const Tensor& x) { return maximum(x, 1); }, ones({1})), has_values({0.5}));
}

TEST(Pitfalls, NoLossBroadcasts) {
  const Tensor a = ones({3}), b = ones({3, 1});
  EXPECT_FAILS(mse_loss(a, b), "mse_loss", "[3, 1]", "reshape");
  EXPECT_FAILS(l1_loss(a, b), "l1_loss", "reshape");
  EXPECT_FAILS(huber_loss(a, b), "huber_loss", "reshape");
  EXPECT_FAILS(binary_cross_entropy_with_logits(a, b), "binary_cross_entropy_with_logits", "reshape");
  EXPECT_FAILS(cross_entropy(ones({3, 2}), zeros({3, 1}, DType::i64)), "cross_entropy", "[3]", "[3, 1]");
}

TEST(Pitfalls, LargeLogits) {
  EXPECT_THAT(cross_entropy(tensor({{1e8, 1e8}}), tensor({0})), has_values({ln2}));
  EXPECT_THAT(softplus(tensor(100.0)), has_values({100}));
  EXPECT_THAT(logsumexp(tensor({1e30, 1e30})), has_values({1e30}));
  const auto against_zero = [](const Tensor& x) {
    return binary_cross_entropy_with_logits(x, zeros_like(x), {.reduction = Reduction::none});
  };
  EXPECT_THAT(against_zero(tensor({0.0, 1e4, -1e4})), has_values({ln2, 1e4, 0}));
  EXPECT_THAT(gradient_of(against_zero, tensor({0.0, 1e4, -1e4})), has_values({0.5, 1, 0}));
}

TEST(Pitfalls, IgnoredRowsAreNotCounted) {
  EXPECT_THAT(cross_entropy(zeros({2, 2}), tensor({1, -100})), has_values({ln2}));
  EXPECT_THAT(cross_entropy(tensor({{0.0F, 0.0F}, {-INFINITY, 0.0F}}), tensor({1, -100})), has_values({ln2}));
  const auto all_ignored = [](const Tensor& x) { return cross_entropy(x, tensor({-100})); };
  EXPECT_THAT(gradient_of(all_ignored, zeros({1, 2})), has_values({0, 0}));
}

TEST(Pitfalls, FloatSumsDoNotStall) {
  const Tensor many = ones({50'000'000});
  EXPECT_THAT(mean(many), has_values({1}));
  EXPECT_THAT(mean(many.reshape({-1, 2}), 0), has_values({1, 1}));
  EXPECT_THAT(mean(many.reshape({2, -1}), 1), has_values({1, 1}));
}

TEST(Pitfalls, VectorsKeepANaNAtAnyPosition) {
  for (const DType type : {DType::f32, DType::f64}) {
    for (int64_t length = 1; length <= 70; length += length < 18 ? 1 : 13) {
      for (int64_t at = 0; at < length; ++at) {
        const Tensor x = randn({length}, type);
        x[at].fill_(NAN);
        const Tensor pooled = max_pool1d(x.unsqueeze(0), length);
        for (const Tensor& y :
             {relu(x)[at], clamp(x, 0, 1)[at], maximum(x, 0)[at], minimum(0, x)[at], max(x), min(x),
              max(x, 0).values, amax(x.unsqueeze(1).expand({-1, 3}), 0)[2], pooled}) {
          ASSERT_THAT(y, has_values({NAN})) << at << " of " << length;
        }
        ASSERT_EQ(argmax(x).item(), at);
      }
    }
  }
}

TEST(Pitfalls, VarianceDoesNotCancel) {
  manual_seed(0);
  const Tensor x = randn({4, 1000}) + 2000;
  const Tolerance near{.atol = 1e-2};
  EXPECT_THAT(var(layer_norm(x, {1000}), 1), has_values({1, 1, 1, 1}, near));
  EXPECT_THAT(var(batch_norm(x.transpose(0, 1), {}, {}, {}, {}, {.training = true}), 0),
              has_values({1, 1, 1, 1}, near));
  EXPECT_THAT(var(x, 1), is_close(var(x - 2000, 1), Tolerance{.rtol = 1e-4}));
}

TEST(Pitfalls, BatchNormStatistics) {
  const Tensor running_mean = zeros({1}), running_var = zeros({1});
  EXPECT_FAILS(batch_norm(ones({1, 1}), running_mean, running_var, {}, {}, {.training = true}), "batch_norm");
  batch_norm(tensor({{1.0}, {3.0}}), running_mean, running_var, {}, {}, {.training = true, .momentum = 1});
  EXPECT_THAT(running_mean, has_values({2}));
  EXPECT_THAT(running_var, has_values({2}));
}

TEST(Pitfalls, EmptyDimensions) {
  EXPECT_THAT(linear(ones({2, 0}), ones({1, 0}), tensor({7.0})), has_values({7, 7}));
  EXPECT_THAT(linear(ones({0, 3}), ones({2, 3})), has_shape({0, 2}));
  EXPECT_THAT(gradient_of([](const Tensor& w) { return linear(ones({0, 2}), w); }, ones({1, 2})),
              has_values({0, 0}));
}

}  // namespace
}  // namespace gradus::test
