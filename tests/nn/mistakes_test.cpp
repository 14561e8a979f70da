#include <gradus/apps/support/models.hpp>
#include <gradus/tests/nn/formula.hpp>

namespace gradus::test {
namespace {

using testing::StrEq;
using testing::ThrowsMessage;

/// It lists all of its members but one.
struct Forgetful : nn::Layer<Forgetful> {
  explicit Forgetful(std::string name = "") : forgotten(std::move(name)) {}

  std::string forgotten;
  nn::Linear inner{3, 3};
  nn::BatchNorm1d norm{3};
  nn::Dropout dropout;
  Tensor gain = nn::parameter(ones({3}));

  std::pair<Tensor, int> forward(const Tensor& x, int extra) {
    const Tensor local = ones({3}).requires_grad_();
    return {nn::ReLU()(dropout(norm(inner(x * gain)))) * local, extra};
  }
  void members(nn::Visitor& visit) override {
    if (forgotten != "inner") visit("inner", inner);
    if (forgotten != "dropout") visit("dropout", dropout);
    if (forgotten != "gain") visit("gain", gain);
    visit(forgotten == "name" ? "inner" : "norm", norm);
  }
};

struct Outer : nn::Layer<Outer> {
  explicit Outer(const std::string& forgotten) : block(std::make_unique<Forgetful>(forgotten)) {}

  std::unique_ptr<Forgetful> block;

  Tensor forward(const Tensor& x) const { return (*block)(x, 0).first; }
  void members(nn::Visitor& visit) override { visit("block", block); }
};

TEST(ErrorPath, NamesTheLayerInItsModel) {
  nn::Sequential net(nn::Linear(5, 32), nn::Tanh(), nn::Linear(64, 1));
  EXPECT_THAT(
      [&] { net(ones({10, 5})); },
      ThrowsMessage<Error>(StrEq("Sequential.2 (Linear): expected 64 input features, got shape [10, 32]")));
  EXPECT_THAT([&] { net[2](ones({3})); },
              ThrowsMessage<Error>(StrEq("Linear: expected 64 input features, got shape [3]")));
}

TEST(ErrorPath, GoesThroughListsAndUsersLayers) {
  apps::Gpt gpt({.vocabulary = 5, .context = 4, .width = 8, .heads = 2, .blocks = 2});
  EXPECT_FAILS(gpt(zeros({1, 5}, DType::i64)), "Gpt.positions (Embedding): ");
  gpt.blocks[1].self_attn.out_proj = nn::Linear(7, 8);
  EXPECT_FAILS(gpt(zeros({1, 4}, DType::i64)), "Gpt.blocks.1.self_attn.out_proj (Linear): expected 7 input");
  EXPECT_FAILS(Outer("")(ones({2, 4})), "Outer.block (Forgetful): ", "[2, 4]");
  EXPECT_FAILS(Outer("inner")(ones({2, 3}, DType::i64).unsqueeze(0).unsqueeze(0)),
               "Outer.block.norm (BatchNorm1d): ");
}

TEST(ErrorPath, LeavesOtherExceptionsAlone) {
  struct Mine : Error {
    using Error::Error;
  };
  nn::Sequential net(nn::Lambda([](const Tensor&) -> Tensor { throw Mine("mine"); }));
  EXPECT_THAT([&] { net(ones({1})); }, ThrowsMessage<Mine>(StrEq("mine")));
}

TEST(Check, AcceptsCompleteModelsAndChangesNothing) {
  Outer net("");
  const Tensor x = randn({4, 3}).requires_grad_();
  const Generator::State random = default_generator().state();
  nn::check(net, x);
  EXPECT_EQ(default_generator().state(), random);
  EXPECT_THAT(net.block->norm.running_mean, has_values({0, 0, 0}));
  EXPECT_THAT(net.block->norm.num_batches_tracked, has_values({0}));
  EXPECT_FALSE(x.grad().defined());
  nn::check(*net.block, x, 7);

  apps::Gpt gpt({.vocabulary = 5, .context = 4, .width = 8, .heads = 2, .blocks = 2});
  nn::check(gpt, zeros({1, 4}, DType::i64));
}

TEST(Check, DescribesWhatMembersForgot) {
  const auto check = [](const std::string& forgotten) {
    Outer net(forgotten);
    const NoGrad guard;
    nn::check(net, ones({4, 3}));
  };
  EXPECT_FAILS(check("gain"), "Outer.block (Forgetful): forward() passes a parameter of shape [3] to ");
  EXPECT_THAT(
      [&] { check("inner"); },
      ThrowsMessage<Error>(StrEq("nn::check:\n  Outer.block (Forgetful): forward() calls a Linear(3, 3) "
                                 "that members() doesn't list")));
  EXPECT_FAILS(check("dropout"), "calls a Dropout(0.5)");
  EXPECT_FAILS(check("name"), "two members are named \"block.inner.weight\"");
}

TEST(Check, CanRunAgainAfterAnError) {
  Outer net("");
  EXPECT_FAILS(nn::check(net, ones({4, 2})), "Outer.block");
  nn::check(net, ones({4, 3}));
}

TEST(Misuse, AParameterMustBeARealLeaf) {
  Forgetful net;
  net.gain = net.gain * 0.1;
  EXPECT_FAILS(net.parameters(), "Forgetful.gain", "nn::parameter");
  EXPECT_FAILS(nn::parameter(arange(3)), "real", "i64");
  EXPECT_FAILS(nn::parameter(Tensor()), "undefined");
}

TEST(Misuse, ABufferThatKeepsAHistoryIsToldToDetach) {
  nn::BatchNorm1d norm(3);
  norm.running_mean = 0.9 * norm.running_mean + 0.1 * norm.weight;
  EXPECT_FAILS(norm.buffers(), "BatchNorm1d.running_mean", ".copy_(value.detach())");
}

TEST(Misuse, DerivingFromModuleAsInPyTorchPointsToLayer) {
  struct Net : nn::Module {
    static Tensor forward(const Tensor& x) { return x; }
  };
  EXPECT_FAILS(Net()(ones({2})), "derive from nn::Layer<Net>");
}

TEST(Members, MayBeVectors) {
  struct Stack : nn::Layer<Stack> {
    std::vector<nn::Linear> layers;
    std::vector<Tensor> mixers;

    void members(nn::Visitor& visit) override {
      visit("layers", layers);
      visit("mixers", mixers, Role::matrix);
    }
  };
  Stack stack;
  for (int i = 0; i < 2; ++i) {
    stack.layers.push_back(nn::Linear(2, 2, {.bias = false}));
    stack.mixers.push_back(nn::parameter(eye(2)));
  }
  std::vector<std::string> names;
  for (const Parameter& p : stack.parameters()) {
    names.push_back(p.name);
    EXPECT_EQ(p.role, Role::matrix) << p.name;
  }
  EXPECT_THAT(names, testing::ElementsAre("layers.0.weight", "layers.1.weight", "mixers.0", "mixers.1"));
  stack.eval();
  EXPECT_FALSE(stack.layers[1].is_training());
}

TEST(Misuse, BadSettingsAreRefusedByName) {
  EXPECT_FAILS(nn::Linear(-1, 2), "Linear", "in_features", "-1");
  EXPECT_FAILS(nn::Linear(int64_t{1} << 40, int64_t{1} << 40));
  EXPECT_FAILS(nn::Conv2d(3, 4, {3, 0}), "Conv2d", "kernel_size");
  EXPECT_FAILS(nn::Conv1d(3, 4, 3, {.stride = 0}), "Conv1d", "stride");
  EXPECT_FAILS(nn::Conv2d(3, 4, 3, {.groups = 2}), "2 groups", "3 and 4");
  EXPECT_FAILS(nn::ConvTranspose2d(3, 4, 3, {.groups = 0}), "groups");
  EXPECT_FAILS(nn::Dropout(1.5), "Dropout", "1.5");
  EXPECT_FAILS(nn::Embedding(3, 4, {.padding_idx = 3}), "padding_idx");
  EXPECT_FAILS(nn::BatchNorm2d(3, {.momentum = 2}), "momentum");
  EXPECT_FAILS(nn::LayerNorm(3, {.eps = -1}), "LayerNorm", "eps");
  EXPECT_FAILS(nn::LSTM(3, 0), "LSTM", "hidden_size");
  EXPECT_FAILS(nn::GRU(3, 4, {.num_layers = 0}), "GRU", "num_layers");
  EXPECT_FAILS(nn::MultiheadAttention(10, 3), "3 heads", "10");
  EXPECT_FAILS(nn::MultiheadAttention(10, 0), "num_heads");
  EXPECT_FAILS(nn::TransformerEncoderLayer(4, 2, {.activation = nullptr}), "activation");
  EXPECT_FAILS(nn::ModuleList<nn::ReLU>(-1), "count");
}

TEST(Misuse, BadStatesAndMasksAreRefusedWithTheShapeExpected) {
  const Tensor x = ones({5, 2, 4});
  EXPECT_FAILS(nn::LSTM(3, 4)(x), "LSTM: expected [T, N, 3]", "[5, 2, 4]");
  EXPECT_FAILS(nn::LSTM(4, 3)(x, {ones({2, 3}), ones({2, 3})}), "[1, 2, 3]", "[2, 3]");
  EXPECT_FAILS(nn::GRU(4, 3, {.bidirectional = true})(x, ones({1, 2, 3})), "GRU", "[2, 2, 3]");
  const nn::MultiheadAttention attention(4, 2);
  EXPECT_FAILS(attention(x, ones({5, 1, 4}), ones({5, 1, 4})), "key [S, N, 4]", "[5, 1, 4]");
  EXPECT_FAILS(attention(x, x, x, {.key_padding_mask = ones({5, 2})}), "key_padding_mask of shape [2, 5]");
  EXPECT_FAILS(attention(x, x, x, {.attn_mask = ones({5})}), "attn_mask of shape [5, 5] or [4, 5, 5]");
  EXPECT_FAILS(attention(x, x, x, {.attn_mask = ones({5, 5}, DType::i64)}), "boolean or real mask");
  EXPECT_FAILS(nn::MSELoss()(ones({3}), ones({3, 1})), "MSELoss: ", "[3, 1]", "reshape");
}

nn::Sequential one_of_each() {
  return nn::Sequential(
      nn::Linear(3, 2), nn::Conv1d(3, 2, 2), nn::Conv2d(3, 2, 2), nn::ConvTranspose2d(3, 2, 2),
      nn::MaxPool1d(2), nn::MaxPool2d(2), nn::AvgPool1d(2), nn::AvgPool2d(2), nn::AdaptiveAvgPool1d(2),
      nn::AdaptiveAvgPool2d(2), nn::BatchNorm1d(3), nn::BatchNorm2d(3), nn::LayerNorm(3), nn::RMSNorm(3),
      nn::Embedding(3, 2), nn::Flatten(), nn::Unflatten(1, {1, 3}), nn::Softmax(1), nn::Dropout(),
      nn::TransformerEncoderLayer(3, 1, {.dim_feedforward = 2}), apps::SequenceModel(3, 2, 1),
      nn::Lambda([gru = nn::GRU(3, 2, {.bidirectional = true})](const Tensor& x) { return gru(x).output; }));
}

TEST(Misuse, AnyInputGivesFiniteNumbersOrAnError) {
  const nn::Sequential layers = one_of_each();
  Generator random(1);
  int accepted = 0;
  for (int trial = 0; trial < 600; ++trial) {
    Shape shape;
    for (int64_t rank = random.below(6); rank > 0; --rank)
      shape.push_back(random.below(2) == 0 ? 3 : random.below(4));
    const DType dtype = trial % 4 == 0 ? static_cast<DType>(random.below(4)) : DType::f32;
    const Tensor x = randn(shape, random).to(dtype).requires_grad_(is_real(dtype));
    for (nn::Module& layer : layers) {
      Tensor y;
      if (fails_with([&] { y = layer(x); })) continue;
      SCOPED_TRACE(join(layer.name(), " on ", dtype, shape));
      ++accepted;
      EXPECT_TRUE(all(isfinite(y)).item());
      if (y.requires_grad()) sum(y).backward();
      for (const Parameter& p : layer.parameters())
        EXPECT_TRUE(!p.grad().defined() || all(isfinite(p.grad())).item()) << p.name;
    }
  }
  EXPECT_GT(accepted, 500);
  for (nn::Module& layer : layers) EXPECT_FAILS(layer(Tensor()), "undefined");
}

TEST(Misuse, AMovedFromLayerIsAnError) {
  nn::Linear linear(2, 2);
  nn::GRU gru(2, 2);
  const auto taken = std::pair(std::move(linear), std::move(gru));
  EXPECT_FAILS(linear(ones({2})), "moved");  // NOLINT(bugprone-use-after-move)
  EXPECT_FAILS(gru(ones({1, 2})), "moved");  // NOLINT(bugprone-use-after-move)
}

}  // namespace
}  // namespace gradus::test
