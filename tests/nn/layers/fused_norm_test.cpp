// Batch normalization that applies an activation itself, and the norms on data that is awkward but ordinary.
#include <gradus/gradus.hpp>
#include <gradus/tests/support/tensors.hpp>

namespace gradus::test {
namespace {

template <class Function>
void expect_fused_like_separate(const Tensor& images, bool training, bool create_graph) {
  nn::Sequential net(nn::BatchNorm2d(images.size(1)), Function(), nn::MaxPool2d(1),
                     nn::BatchNorm2d(images.size(1)), Function());
  net.train(training);
  std::vector<Tensor> variables{images.detach().requires_grad_()};
  for (const Tensor& parameter : net.parameters()) {
    const NoGrad guard;
    parameter.add_(randn(parameter.shape()) * 0.3);
    variables.push_back(parameter);
  }
  Tensor separate = variables[0];
  for (const auto& [name, layer] : net.named_modules()) {
    if (!name.empty()) separate = (*layer)(separate);
  }
  const Tensor fused = net(variables[0]), weights = randn(images.shape());
  EXPECT_THAT(fused, is_close(separate));
  const auto actual = autograd::grad(sum(fused * weights), variables, {.create_graph = create_graph}),
             expected = autograd::grad(sum(separate * weights), variables);
  for (std::size_t i = 0; i < variables.size(); ++i)
    EXPECT_THAT(actual[i], is_close(expected[i], Tolerance{.rtol = 1e-4, .atol = 1e-4})) << "gradient " << i;
}

TEST(FusedNorm, SequentialGivesWhatTheLayersGiveOneByOne) {
  manual_seed(0);
  for (const Tensor& images : {randn({3, 19, 7, 9}), randn({3, 7, 9, 19}).permute({0, 3, 1, 2})}) {
    for (const bool training : {true, false}) {
      for (const bool create_graph : {false, true}) {
        expect_fused_like_separate<nn::ReLU>(images, training, create_graph);
        expect_fused_like_separate<nn::SiLU>(images, training, create_graph);
      }
    }
  }
}

TEST(FusedNorm, TheActivationHasNoNodeOfItsOwn) {
  nn::Sequential net(nn::BatchNorm1d(3), nn::SiLU());
  EXPECT_STREQ(net(randn({4, 3})).node()->name, "batch_norm");
}

TEST(FusedNorm, TakesEmptyTensors) {
  for (const Shape& shape : {Shape{0, 3, 4}, Shape{2, 0, 4}, Shape{2, 3, 0}, Shape{2, 0}, Shape{0, 3}}) {
    const Tensor x = zeros(shape).requires_grad_(), weight = ones({shape[1]}).requires_grad_();
    sum(batch_norm(x, {}, {}, weight, {}, {.training = true}, NormActivation::silu)).backward();
    EXPECT_EQ(x.grad().shape(), shape);
    EXPECT_THAT(weight.grad(), is_identical(zeros_like(weight)));
  }
}

TEST(FusedNorm, AnOutlierAmongTheSamplesCostsNoDigits) {
  manual_seed(0);
  const Tensor x = randn({200, 200}) + 1e3 * eye(200);  // each row holds one channel's outlier
  const Tensor exact = x.to(DType::f64), deviations = exact - mean(exact, 0, true);
  const Tensor expected = deviations * rsqrt(mean(square(deviations), 0, true) + 1e-5);
  EXPECT_THAT(batch_norm(x, {}, {}, {}, {}, {.training = true}),
              is_close(expected.to(DType::f32), Tolerance{.rtol = 1e-6, .atol = 1e-7}));
}

TEST(FusedNorm, DeadConstantAndDistantDataStaysInTheKernel) {
  manual_seed(0);
  const Tensor rows =
      stack({randn({300}), zeros({300}), full({300}, 0.7), randn({300}) + 1e5}).requires_grad_();
  const Tensor exact = rows.to(DType::f64), deviations = exact - mean(exact, 1, true);
  const Tensor expected = (deviations * rsqrt(mean(square(deviations), 1, true) + 1e-5)).to(DType::f32);
  const Tensor weights = randn(rows.shape());
  const Tensor gradient = autograd::grad(sum(expected * weights), {rows})[0];

  const Tensor by_row = layer_norm(rows, {300});
  const Tensor by_channel = batch_norm(rows.transpose(0, 1).contiguous(), {}, {}, {}, {}, {.training = true});
  EXPECT_STREQ(by_row.node()->name, "layer_norm");
  EXPECT_STREQ(by_channel.node()->name, "batch_norm");
  for (const Tensor& y : {by_row, by_channel.transpose(0, 1)}) {
    EXPECT_THAT(y, is_close(expected));
    EXPECT_THAT(y.slice(0, 1, 3), is_identical(zeros({2, 300})));
    EXPECT_THAT(autograd::grad(sum(y * weights), {rows})[0],
                is_close(gradient, Tolerance{.rtol = 1e-4, .atol = 1e-4}));
  }
}

}  // namespace
}  // namespace gradus::test
