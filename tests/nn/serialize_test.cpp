#include <gradus/nn/nn.hpp>

#include <gradus/optim/algorithms/adam.hpp>
#include <gradus/tests/support/files.hpp>
#include <gradus/tests/support/tensors.hpp>

namespace gradus::test {
namespace {

using testing::ElementsAre;

// These three are the models of tests/fixtures/exchange.py.

nn::Sequential exchanged_cnn() {
  return nn::Sequential(nn::Conv2d(3, 5, 3, {.padding = 1}), nn::BatchNorm2d(5), nn::ReLU(), nn::MaxPool2d(2),
                        nn::Conv2d(5, 7, 3), nn::ReLU(), nn::Flatten(), nn::Linear(42, 4));
}

struct ExchangedLstm : nn::Layer<ExchangedLstm> {
  nn::LSTM lstm{3, 5, {.num_layers = 2, .batch_first = true, .bidirectional = true}};
  nn::Linear head{10, 2};

  Tensor forward(const Tensor& x) const { return head(lstm(x).output); }
  void members(nn::Visitor& visit) override {
    visit("lstm", lstm);
    visit("head", head);
  }
};

struct ExchangedTransformer : nn::Layer<ExchangedTransformer> {
  nn::Embedding tokens{11, 12};
  nn::ModuleList<nn::TransformerEncoderLayer> blocks;
  nn::Linear head{12, 11, {.bias = false}};

  ExchangedTransformer() {
    for (const bool first : {true, false}) {
      blocks.push_back(nn::TransformerEncoderLayer(
          12, 3, {.dim_feedforward = 17, .batch_first = true, .norm_first = first}));
    }
    head.weight = tokens.weight;
  }
  Tensor forward(const Tensor& ids) const {
    Tensor x = tokens(ids);
    for (const auto& block : blocks) x = block(x, {.is_causal = true});
    return head(x);
  }
  void members(nn::Visitor& visit) override {
    visit("tokens", tokens);
    visit("blocks", blocks);
    visit("head", head);
  }
};

// Saves weights that gradus trained where exchange.py can load them, and then loads PyTorch's.
void exchange_with_pytorch(const std::string& name, nn::Module&& model) {
  const StateDict results = fixture("exchange_results").tensors;
  const Tensor& input = results.at(name + ".input");
  optim::Adam adam(model.parameters(), {.lr = 0.02});
  for (int step = 0; step < 3; ++step) adam.step([&] { return mean(sin(model(input))); });
  model.eval();

  const TemporaryFolder scratch;
  const char* wanted = std::getenv("GRADUS_EXCHANGE");
  const std::string ours = join(wanted != nullptr ? wanted : scratch.path(), '/', name);
  const std::string theirs = fixture_path(join("exchange_", name, ".safetensors"));
  nn::save(model, ours + ".safetensors");
  save_npy(input, ours + ".input.npy");
  save_npy(model(input), ours + ".output.npy");
  const auto layout = [](const std::string& path) {
    std::string text;
    for (const auto& [key, x] : load_safetensors(path).tensors)
      text += join(key, ' ', x.dtype(), x.shape(), '\n');
    return text;
  };
  EXPECT_EQ(layout(ours + ".safetensors"), layout(theirs));

  nn::load(model, theirs);
  EXPECT_THAT(model(input), is_close(results.at(name + ".output"), Tolerance{.atol = 1e-5}));
}

struct Exchange : testing::Test {
  void SetUp() override { manual_seed(1); }
};
TEST_F(Exchange, Cnn) { exchange_with_pytorch("cnn", exchanged_cnn()); }
TEST_F(Exchange, Lstm) { exchange_with_pytorch("lstm", ExchangedLstm()); }
TEST_F(Exchange, Transformer) { exchange_with_pytorch("transformer", ExchangedTransformer()); }

nn::Sequential two_layers(int64_t outputs = 2) {
  return nn::Sequential(nn::Linear(2, 2), nn::Linear(2, outputs));
}

TEST(LoadStateDict, ListsEveryProblemAndChangesNothing) {
  nn::Sequential net = two_layers();
  const Tensor before = net.at<nn::Linear>(0).weight.detach().clone();
  const StateDict wrong{
      {"0.weight", ones({2, 2})}, {"0.bias", ones({3})}, {"1.weight", Tensor()}, {"2.bias", ones({2})}};
  EXPECT_FAILS(nn::load_state_dict(net, wrong), "'0.bias' has shape [3], but the model's is [2]",
               "'1.weight' is undefined", "'1.bias' is missing", "'2.bias' is not in the model");
  EXPECT_THAT(net.at<nn::Linear>(0).weight, is_identical(before));

  nn::BatchNorm1d norm(2);
  EXPECT_FAILS(nn::load_state_dict(norm, {{"num_batches_tracked", tensor(0.5)}}),
               "is f32, but the model's is i64");
  EXPECT_FAILS(nn::load_state_dict(norm, {{"_orig_mod.weight", ones({2})}}), "torch.compile");
}

TEST(LoadStateDict, ServesFineTuningWithANewHead) {
  const TemporaryFolder folder;
  nn::Sequential trained = two_layers(), tuned = two_layers(5);
  nn::save(trained, folder / "weights");
  EXPECT_FAILS(nn::load(tuned, folder / "weights", {.strict = false}), folder / "weights",
               "'1.weight' has shape");

  StateDict state = load_safetensors(folder / "weights").tensors;
  state["old"] = state.extract("1.weight").mapped();
  state.erase("1.bias");
  const nn::LoadResult result = nn::load_state_dict(tuned, state, {.strict = false});
  EXPECT_THAT(result.missing_keys, ElementsAre("1.bias", "1.weight"));
  EXPECT_THAT(result.unexpected_keys, ElementsAre("old"));
  EXPECT_THAT(tuned.at<nn::Linear>(0).weight, is_identical(trained.at<nn::Linear>(0).weight));
}

TEST(LoadStateDict, ConvertsTypesAndKeepsEachParameter) {
  nn::Linear layer(1, 1);
  const Tensor weight = layer.weight, stale = sum(square(weight));
  nn::load_state_dict(layer, {{"weight", full({1, 1}, 0.25, DType::f64)}, {"bias", tensor({3})}});
  EXPECT_THAT(weight, is_identical(tensor({{0.25}})));
  EXPECT_THAT(layer.bias, is_identical(tensor({3.0})));
  EXPECT_TRUE(weight.is_same(layer.weight) && weight.requires_grad());
  EXPECT_FAILS(stale.backward());
}

TEST(LoadStateDict, CanSwapAModelsOwnTensors) {
  nn::Sequential net = two_layers();
  StateDict state = net.state_dict();
  const Tensor first = state["0.weight"].clone(), second = state["1.weight"].clone();
  std::swap(state["0.weight"], state["1.weight"]);
  nn::load_state_dict(net, state);
  EXPECT_THAT(net.at<nn::Linear>(0).weight, is_identical(second));
  EXPECT_THAT(net.at<nn::Linear>(1).weight, is_identical(first));
}

TEST(LoadStateDict, TiedWeightsTakeEitherNameButNotTwoValues) {
  nn::Sequential net = two_layers();
  net.at<nn::Linear>(1).weight = net.at<nn::Linear>(0).weight;
  StateDict state{{"0.bias", ones({2})}, {"1.bias", ones({2})}, {"1.weight", ones({2, 2})}};
  nn::load_state_dict(net, state);
  EXPECT_THAT(net.at<nn::Linear>(0).weight, has_values({1, 1, 1, 1}));
  state["0.weight"] = ones({2, 2});
  EXPECT_NO_THROW(nn::load_state_dict(net, state));
  state["0.weight"] = zeros({2, 2});
  EXPECT_FAILS(nn::load_state_dict(net, state), "'0.weight', '1.weight' are tied");
}

}  // namespace
}  // namespace gradus::test
