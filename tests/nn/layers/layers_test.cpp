#include <gradus/apps/support/models.hpp>
#include <gradus/tests/nn/formula.hpp>

#include <numbers>

namespace gradus::test {
namespace {

TEST(Linear, WithNoInputsGivesItsBiasAndWithNoRowsNothing) {
  const nn::Linear blind(0, 2), layer(3, 2);
  nn::init::constant_(blind.bias, 4);
  EXPECT_THAT(blind(ones({2, 0})), has_values({4, 4, 4, 4}));
  const Tensor nothing = layer(ones({0, 3}));
  EXPECT_THAT(nothing, has_shape({0, 2}));
  sum(nothing).backward();
  EXPECT_THAT(layer.weight.grad(), is_identical(zeros({2, 3})));
}

TEST(LayerNorm, KeepsTheVarianceUnderALargeOffset) {
  const Tensor x = noise("x", {3, 1001}, DType::f32) + 2000;
  const Tensor three_ones = ones({3});
  EXPECT_THAT(var(nn::LayerNorm(1001)(x), 1, {.correction = 0}),
              is_close(three_ones, Tolerance{.atol = 1e-3}));
  EXPECT_THAT(var(nn::BatchNorm1d(3)(x.transpose(0, 1)), 0, {.correction = 0}),
              is_close(three_ones, Tolerance{.atol = 1e-3}));
}

TEST(BatchNorm, NeedsTwoValuesAChannelAndKeepsTheUnbiasedVariance) {
  nn::BatchNorm1d norm(1, {.momentum = 1});
  EXPECT_FAILS(norm(ones({1, 1})), "BatchNorm1d", "[1, 1]");
  EXPECT_THAT(norm.num_batches_tracked, has_values({0}));
  norm(tensor({{1.0}, {3.0}}));
  EXPECT_THAT(norm.running_var, has_values({2}));
  norm.eval();
  EXPECT_THAT(norm(tensor({{4.0}})), has_values({std::numbers::sqrt2}));
}

TEST(BatchNorm, WithoutMomentumAveragesAllBatches) {
  const nn::BatchNorm1d norm(1, {.momentum = std::nullopt});
  for (const double level : {1.0, 2.0, 6.0}) norm(full({2, 1}, level));
  EXPECT_THAT(norm.running_mean, has_values({3}));
}

TEST(BatchNorm, CanRunTwiceBeforeOneBackward) {
  const nn::BatchNorm1d norm(2);
  sum(norm(randn({3, 2})) + norm(randn({3, 2}))).backward();
  EXPECT_THAT(norm.bias.grad(), has_values({6, 6}));
}

TEST(MaxPool, PassesANaNAtAnyPositionOnThroughAFusedReLU) {
  nn::Sequential net(nn::Conv2d(19, 19, 1, {.groups = 19}), nn::ReLU(), nn::MaxPool2d(2));
  nn::Sequential dense(nn::Linear(1, 19), nn::ReLU());
  for (int64_t position = 0; position < int64_t{19} * 4; ++position) {
    const Tensor x = randn({1, 19, 2, 2});
    x.flatten()[position].fill_(NAN);
    EXPECT_THAT(isnan(net(x)).flatten(), is_identical(arange(19) == position / 4));
    EXPECT_EQ(sum(isnan(dense(x.reshape({-1, 1})))).item(), 19);
  }
}

TEST(Losses, SurviveLargeLogitsAndSkipIgnoredRows) {
  EXPECT_THAT(nn::CrossEntropyLoss()(tensor({{1e8, 1e8}}), tensor({0})), has_values({std::numbers::ln2}));
  EXPECT_THAT(nn::CrossEntropyLoss()(zeros({2, 2}), tensor({1, -100})), has_values({std::numbers::ln2}));
  EXPECT_THAT(nn::Softplus()(tensor({100.0})), has_values({100}));
  const Tensor logit = zeros({1}).requires_grad_();
  nn::BCEWithLogitsLoss()(logit, zeros({1})).backward();
  EXPECT_THAT(logit.grad(), has_values({0.5}));
}

TEST(Embedding, ThePaddingRowStartsAsZeros) {
  EXPECT_THAT(nn::Embedding(3, 2, {.padding_idx = -1})(tensor({2})), has_values({0, 0}));
}

TEST(LSTM, GoesOnFromItsState) {
  const nn::LSTM lstm(3, 4, {.num_layers = 2});
  const Tensor x = randn({7, 2, 3});
  EXPECT_THAT(lstm(x.slice(0, 3), lstm(x.slice(0, 0, 3)).state).output, is_close(lstm(x).output.slice(0, 3)));
}

TEST(GRU, DropsOutBetweenItsLayersOnly) {
  const nn::GRU one(3, 4, {.dropout = 1}), two(3, 4, {.num_layers = 2, .dropout = 1});
  const Tensor a = randn({5, 3}), b = randn({5, 3});
  EXPECT_THAT(one(a).output, testing::Not(is_close(one(b).output)));
  EXPECT_THAT(two(a).output, is_close(two(b).output));
}

TEST(MultiheadAttention, AQueryThatSeesNoKeyGivesTheBias) {
  const nn::MultiheadAttention attention(4, 2);
  nn::init::ones_(attention.out_proj.bias);
  for (const bool need_weights : {false, true}) {
    const Tensor x = randn({3, 4}).requires_grad_();
    const Tensor y =
        attention(x, x, x,
                  {.key_padding_mask = arange(3) == 0, .need_weights = need_weights, .is_causal = true})
            .output;
    EXPECT_THAT(y[0], has_values({1, 1, 1, 1}));
    sum(y).backward();
    EXPECT_TRUE(all(isfinite(x.grad())).item());
  }
}

TEST(MultiheadAttention, DropoutKeepsTheMeanAndHasTheRightGradient) {
  nn::MultiheadAttention attention(4, 2, {.dropout = 0.3, .batch_first = true});
  attention.to(DType::f64);
  const Tensor x = noise("x", {1, 5, 4}).requires_grad_();
  for (const bool need_weights : {false, true}) {
    const auto attend = [&](const Tensor& input) {
      manual_seed(3);
      return attention(input, input, input, {.need_weights = need_weights}).output;
    };
    attention.train();
    EXPECT_TRUE(autograd::gradcheck(attend, {x}));
    const Tensor many = attend(x.expand({4000, 5, 4}));
    attention.eval();
    EXPECT_THAT(many[0], testing::Not(is_close(many[1])));
    EXPECT_THAT(mean(many, 0, true), is_close(attend(x), Tolerance{.atol = 0.02}));
  }
}

TEST(TransformerEncoder, StartsEachBlockAsACopyOfTheOneGiven) {
  const nn::TransformerEncoderLayer block(4, 2, {.dim_feedforward = 3, .dropout = 0});
  const nn::TransformerEncoder encoder(block, 2);
  const Tensor x = randn({3, 4});
  EXPECT_THAT(encoder(x), is_close(block(block(x))));
  EXPECT_EQ(encoder.num_parameters(), 2 * block.num_parameters());
}

template <class Nonlinearity>
struct EveryActivation : testing::Test {};
using Nonlinearities =
    testing::Types<nn::ReLU, nn::Tanh, nn::Sigmoid, nn::GELU, nn::SiLU, nn::LeakyReLU, nn::ELU, nn::Softplus>;
TYPED_TEST_SUITE(EveryActivation, Nonlinearities, );

TYPED_TEST(EveryActivation, AnMlpAndItsLossHaveThreeDerivatives) {
  nn::Sequential net = apps::mlp<TypeParam>({2, 3, 2});
  net.to(DType::f64);
  fill_state(net);
  const Tensor target = noise("target", {2, 2}), labels = tensor({1, 0});
  const auto loss = [&](const Tensor& x, const Tensor&) {
    const Tensor y = net(x);
    return nn::MSELoss()(y, target) + nn::L1Loss()(y, target) + nn::HuberLoss()(y, target) +
           nn::BCEWithLogitsLoss()(y, abs(target)) + nn::CrossEntropyLoss()(y, labels);
  };
  EXPECT_TRUE(autograd::gradcheck(loss, {noise("x", {2, 2}).requires_grad_(), net.at<nn::Linear>(0).weight},
                                  {.order = 3}));
}

TEST(FusedLayers, GiveTheRightSecondDerivativeOrSayThatTheyCannot) {
  const nn::Sequential layers(
      nn::Sequential(nn::Conv1d(2, 2, 2), nn::Tanh()), nn::ConvTranspose2d(2, 1, 2), nn::MaxPool1d(2),
      nn::AvgPool2d(2), nn::AdaptiveAvgPool1d(2), nn::BatchNorm1d(2), nn::LayerNorm(3), nn::RMSNorm(3),
      nn::TransformerEncoderLayer(3, 1, {.dim_feedforward = 2, .dropout = 0}), apps::SequenceModel(3, 2, 1));
  layers.to(DType::f64);
  const Tensor x = noise("x", {2, 2, 3}).requires_grad_();
  for (nn::Module& layer : layers) {
    const auto f = [&](const Tensor& input) { return sin(layer(input)); };
    if (!fails_with([&] { autograd::grad(sum(f(x)), {x}, {.create_graph = true}); }, {"deriv"})) {
      EXPECT_TRUE(autograd::gradcheck(f, {x}, {.order = 2})) << layer.name();
    }
  }
}

/// The deviation that PyTorch's documentation gives, and for a uniform draw its bound as well.
void expect_spread(const Tensor& x, double deviation, bool uniform) {
  EXPECT_NEAR(mean(x).item(), 0, 0.1 * deviation);
  EXPECT_NEAR(stddev(x).item(), deviation, 0.05 * deviation);
  EXPECT_EQ(max(abs(x)).item() <= std::numbers::sqrt3 * deviation * (1 + 1e-6), uniform);
}

TEST(Init, XavierAndKaimingHaveTheirVariances) {
  manual_seed(0);
  const Tensor w = nn::parameter(empty({50, 20, 3, 3}));  // fan_in 180, fan_out 450
  using nn::init::Nonlinearity;
  expect_spread(nn::init::xavier_uniform_(w, 2), 2 * std::sqrt(2.0 / 630), true);
  expect_spread(nn::init::xavier_normal_(w), std::sqrt(2.0 / 630), false);
  expect_spread(nn::init::kaiming_uniform_(w), std::sqrt(2.0 / 180), true);
  expect_spread(nn::init::kaiming_uniform_(w, {.a = 1}), std::sqrt(1.0 / 180), true);
  expect_spread(
      nn::init::kaiming_normal_(w, {.mode = nn::init::FanMode::fan_out, .nonlinearity = Nonlinearity::tanh}),
      5.0 / 3 / std::sqrt(450), false);
  EXPECT_EQ(nn::init::calculate_gain(Nonlinearity::relu), std::numbers::sqrt2);
  EXPECT_EQ(nn::init::calculate_gain(Nonlinearity::sigmoid), 1);
  EXPECT_FAILS(nn::init::xavier_normal_(ones({3})), "xavier_normal_", "[3]");
  EXPECT_FAILS(nn::init::uniform_(w, 1, 0), "uniform_");
  EXPECT_FAILS(nn::init::normal_(w, 0, -1), "normal_");
  EXPECT_FAILS(nn::init::normal_(arange(3)), "i64");
}

TEST(Init, LayersStartAsPyTorchsDo) {
  manual_seed(0);
  const auto default_deviation = [](double fan) { return 1 / std::sqrt(3 * fan); };
  expect_spread(nn::Linear(30, 200).weight, default_deviation(30), true);
  expect_spread(nn::Linear(3, 5000).bias, default_deviation(3), true);
  expect_spread(nn::Conv2d(20, 60, 3, {.groups = 2}).weight, default_deviation(90), true);
  expect_spread(nn::ConvTranspose2d(20, 60, 3).weight, default_deviation(540), true);
  expect_spread(nn::LSTM(20, 60).state_dict().at("weight_ih_l0"), default_deviation(60), true);
  expect_spread(nn::Embedding(100, 50).weight, 1, false);
  const nn::MultiheadAttention attention(40, 4);
  expect_spread(attention.in_proj_weight, std::sqrt(2.0 / 160), true);
  EXPECT_FALSE(any(cat({attention.in_proj_bias, attention.out_proj.bias})).item());
}

}  // namespace
}  // namespace gradus::test
