#include <gradus/apps/support/models.hpp>
#include <gradus/tests/nn/formula.hpp>

#include <rapidcheck/gtest.h>

#include <sstream>

namespace gradus::test {
namespace {

using testing::ElementsAre;

struct Residual : nn::Layer<Residual> {
  nn::Linear up{4, 6}, down{6, 4};
  Tensor gain = nn::parameter(ones({4})), shift = nn::buffer(zeros({4}));

  Tensor forward(const Tensor& x) { return x + gain * down(gelu(up(x))) + shift; }
  void members(nn::Visitor& visit) override {
    visit("up", up);
    visit("down", down);
    visit("gain", gain);
    visit("shift", shift);
  }
};

struct Tied : nn::Layer<Tied> {
  nn::Linear head{3, 5, {.bias = false}};
  nn::Embedding table{5, 3};

  Tied() { head.weight = table.weight; }
  Tensor forward(const Tensor& ids) const { return head(table(ids)); }
  void members(nn::Visitor& visit) override {
    visit("head", head);
    visit("table", table);
  }
};

std::vector<std::string> names_of(const auto& members) {
  std::vector<std::string> names;
  names.reserve(members.size());
  for (const auto& member : members) names.push_back(member.name);
  return names;
}

static_assert(!std::is_copy_constructible_v<nn::Linear> &&
              std::is_nothrow_move_constructible_v<nn::Sequential>);

static_assert(std::is_move_assignable_v<nn::Linear> && !std::is_assignable_v<nn::Module&, nn::Linear>);

TEST(Module, NamesItsMembersAsPyTorchWould) {
  nn::Sequential net(nn::Linear(2, 4, {.bias = false}), nn::ReLU(), Residual());
  EXPECT_THAT(names_of(net.parameters()),
              ElementsAre("0.weight", "2.up.weight", "2.up.bias", "2.down.weight", "2.down.bias", "2.gain"));
  EXPECT_THAT(names_of(net.buffers()), ElementsAre("2.shift"));
  EXPECT_THAT(names_of(net.named_modules()), ElementsAre("", "0", "1", "2", "2.up", "2.down"));
  EXPECT_EQ(net.state_dict().size(), 7);
  EXPECT_EQ(net.parameters()[0].role, Role::matrix);
  EXPECT_EQ(net.parameters()[2].role, Role::other);
}

TEST(Module, StateDictSharesTheElementsButNoHistory) {
  const nn::Linear layer(2, 1);
  const Tensor weight = layer.state_dict().at("weight");
  EXPECT_FALSE(weight.requires_grad());
  weight.fill_(3);
  EXPECT_THAT(layer.weight, has_values({3, 3}));
}

TEST(Module, ATiedWeightIsOneParameterWithTwoNames) {
  const Tied net;
  ASSERT_THAT(names_of(net.parameters()), ElementsAre("head.weight"));
  EXPECT_EQ(net.parameters()[0].role, Role::embedding);
  EXPECT_EQ(net.state_dict().size(), 2);
  net.to(DType::f64);
  EXPECT_TRUE(net.head.weight.is_same(net.table.weight));
  EXPECT_TRUE(autograd::gradcheck([&](const Tensor&) { return net(tensor({0, 4, 4})); }, {net.table.weight}));
}

TEST(Module, ModesReachEveryLevelAndLeaveGradientsOn) {
  nn::Sequential net(nn::Linear(2, 50), nn::Sequential(nn::Dropout(), nn::Identity()));
  const Tensor x = ones({1, 2});
  EXPECT_TRUE(any(net(x) == 0).item());
  net.eval();
  EXPECT_THAT(net(x), is_identical(net[0](x)));
  EXPECT_TRUE(net(x).requires_grad());
  net.train();
  EXPECT_TRUE(any(net(x) == 0).item());
}

TEST(Module, AFrozenLayerStaysPutAndCanBeThawed) {
  Residual net;
  optim::SGD sgd(net.parameters(), {.lr = 0.1});
  const Tensor up = net.up.weight.detach().clone(), down = net.down.weight.detach().clone();
  sum(net(ones({4}))).backward();
  net.up.requires_grad_(false);
  sum(net(ones({4}))).backward();
  sgd.step();
  EXPECT_THAT(net.up.weight, is_identical(up));
  EXPECT_THAT(net.down.weight, testing::Not(is_close(down)));
  EXPECT_EQ(net.parameters().size(), 5);

  net.requires_grad_();
  EXPECT_TRUE(net.up.weight.requires_grad());
  EXPECT_FALSE(net.shift.requires_grad());
  net.zero_grad();
  EXPECT_FALSE(net.down.weight.grad().defined());
}

TEST(Module, ConversionKeepsAnOptimizerValid) {
  nn::Sequential net(nn::Linear(2, 3), nn::BatchNorm1d(3));
  optim::Adam adam(net.parameters());
  const auto step = [&](DType dtype) {
    adam.zero_grad();
    sum(exp(net(randn({5, 2}, dtype)))).backward();
    adam.step();
  };
  step(DType::f32);
  net.to(DType::f64);
  const Tensor before = net.state_dict().at("0.weight").clone();
  step(DType::f64);
  EXPECT_THAT(net.state_dict().at("0.weight"), testing::Not(is_close(before)));
  EXPECT_EQ(net.state_dict().at("1.running_var").dtype(), DType::f64);
  EXPECT_THAT(net.state_dict().at("1.num_batches_tracked"), is_identical(tensor(2)));
  EXPECT_FAILS(net.to(DType::i64), "Sequential.to", "i64");
}

TEST(Module, PrintsASummary) {
  nn::Sequential net(nn::Conv2d(1, 8, {3, 5}, {.padding = 1, .bias = false}), nn::MaxPool2d(2),
                     nn::Sequential(nn::Flatten(), nn::Linear(200, 10)));
  net[0].requires_grad_(false);
  std::ostringstream text;
  text << net;
  EXPECT_EQ(text.str(),
            "Sequential                                      2,130\n"
            "  0: Conv2d(1, 8, (3, 5), padding=1, bias=false)  120\n"
            "  1: MaxPool2d(2)\n"
            "  2: Sequential                                 2,010\n"
            "    0: Flatten(1, -1)\n"
            "    1: Linear(200, 10)                          2,010\n"
            "2,130 parameters, 2,010 trainable");
}

TEST(Module, LayersDescribeTheirSettings) {
  EXPECT_EQ(nn::ConvTranspose2d(4, 6, 3, {.stride = 2, .output_padding = 1, .groups = 2}).settings(),
            "4, 6, 3, stride=2, groups=2, output_padding=1");
  EXPECT_EQ(nn::Conv1d(4, 6, 3, {.dilation = 2}).settings(), "4, 6, 3, dilation=2");
  EXPECT_EQ(nn::GRU(2, 3, {.num_layers = 2, .bidirectional = true}).settings(),
            "2, 3, num_layers=2, bidirectional=true");
  EXPECT_EQ(nn::Embedding(9, 2, {.padding_idx = -1}).settings(), "9, 2, padding_idx=8");
  EXPECT_THAT(nn::summary(apps::Gpt()),
              testing::AllOf(testing::HasSubstr("self_attn: MultiheadAttention(128, 4, batch_first=true)"),
                             testing::HasSubstr("blocks: ModuleList ")));
}

TEST(CopyState, CopiesBlendsAndMovesTiedWeightsOnce) {
  Tied target;
  const Tied source;
  nn::init::zeros_(target.table.weight);
  nn::init::ones_(source.table.weight);
  nn::copy_state(target, source, 0.25);
  EXPECT_THAT(target.table.weight, is_close(full({5, 3}, 0.25)));
  nn::copy_state(target, target, 0.5);
  EXPECT_THAT(target.table.weight, is_close(full({5, 3}, 0.25)));
  nn::init::constant_(target.table.weight, NAN);
  nn::copy_state(target, source);
  nn::init::zeros_(source.table.weight);
  EXPECT_THAT(target.table.weight, is_identical(ones({5, 3})));
}

TEST(CopyState, TakesBuffersAlong) {
  nn::BatchNorm1d target(1), source(1);
  source(tensor({{1.0}, {3.0}}));
  nn::copy_state(target, source, 0.5);
  EXPECT_THAT(target.running_mean, has_values({0.1}));
  EXPECT_THAT(target.num_batches_tracked, has_values({1}));
}

TEST(CopyState, RefusesAnotherStructureAndChangesNothing) {
  nn::Linear target(2, 3), unbiased(2, 3, {.bias = false});
  const Tensor bias = target.bias.detach().clone();
  EXPECT_FAILS(nn::copy_state(target, nn::Linear(4, 3)), "weight", "[3, 4]", "[3, 2]");
  EXPECT_THAT(target.bias, is_identical(bias));
  EXPECT_FAILS(nn::copy_state(target, unbiased), "only the target has bias");
  EXPECT_FAILS(nn::copy_state(unbiased, target), "only the source has bias");
  EXPECT_FAILS(nn::copy_state(target, target, 1.5), "tau", "1.5");
}

TEST(ModuleList, HoldsOneTypeOrAny) {
  const nn::ModuleList<nn::Linear> same(3, 2, 2);
  EXPECT_EQ(same.size(), 3);
  EXPECT_THAT(same[0].weight, testing::Not(is_close(same[-1].weight)));
  EXPECT_FAILS(same[3], "index 3", "3 modules");

  nn::ModuleList<> mixed;
  mixed.push_back(nn::Lambda([](const Tensor& x) { return x - 2; }));
  mixed.push_back(nn::ReLU());
  Tensor x = tensor({1.0, 5.0});
  for (nn::Module& layer : mixed) x = layer(x);
  EXPECT_THAT(x, has_values({0, 3}));
  EXPECT_FAILS(mixed.at<nn::Linear>(1), "module 1 is a ReLU");
  mixed.push_back(nn::GRU(2, 2));
  EXPECT_FAILS(mixed[2](x), "GRU has no forward() from one tensor to another");
}

RC_GTEST_PROP(Sequential, FusingChangesNoValueAndNoGradient, ()) {
  manual_seed(*rc::gen::arbitrary<std::uint32_t>());
  nn::Sequential net;
  for (const int kind : *rc::gen::resize(10, rc::gen::container<std::vector<int>>(rc::gen::inRange(0, 50)))) {
    if (kind % 5 == 0) net.push_back(nn::ReLU());
    if (kind % 5 == 1) net.push_back(nn::MaxPool2d(3, {.stride = 1, .padding = 1}));
    if (kind % 5 == 2) net.push_back(nn::Conv2d(3, 3, 3, {.padding = 1}));
    if (kind % 5 == 3) net.push_back(nn::Tanh());
    if (kind % 5 == 4) net.push_back(nn::Linear(5, 5));
  }
  net.to(DType::f64);
  const Tensor x = randn({2, 3, 4, 5}, DType::f64).requires_grad_();
  Tensor one_by_one = x;
  for (nn::Module& layer : net) one_by_one = layer(one_by_one);
  const Tensor fused = net(x);
  RC_ASSERT(difference(fused, one_by_one).empty());
  RC_ASSERT(difference(autograd::grad(sum(sin(fused)), {x})[0], autograd::grad(sum(sin(one_by_one)), {x})[0])
                .empty());
}

TEST(Sequential, ALayerCanBeReplacedInItsPlace) {
  nn::Sequential net(nn::Linear(2, 3), nn::ReLU());
  net.at<nn::Linear>(0) = nn::Linear(2, 5);
  EXPECT_THAT(net(ones({2})), has_shape({5}));
}

TEST(Sequential, KeepsAReLUBeforeAWindowThatSeesOnlyPadding) {
  const nn::Sequential net(nn::ReLU(), nn::MaxPool1d(2, {.padding = 1, .dilation = 2}));
  EXPECT_THAT(net(ones({1, 1})), has_values({-INFINITY}));
}

TEST(Sequential, NeverFusesALayerThatOnlyDerivesFromOurs) {
  struct Shifted : nn::ReLU {
    Tensor forward(const Tensor& x) const override { return relu(x) + 1; }
  };
  nn::Sequential net(nn::Linear(1, 1), Shifted());
  EXPECT_THAT(net(ones({1})), is_close(relu(net[0](ones({1}))) + 1));
}

}  // namespace
}  // namespace gradus::test
