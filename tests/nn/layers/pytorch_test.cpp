#include <gradus/tests/nn/recipe.hpp>

namespace gradus::test {
namespace {

/// A recipe brought to life, with the fixture's weights.
struct Trial {
  Trial(const std::string& text, DType dtype, bool strided = false)
      : recipe(text, dtype, strided), subject(make_layer(recipe)) {
    subject.layer->to(dtype);
    subject.layer->train(!recipe.flag("eval"));
    fill_state(*subject.layer);
    for (const auto& [name, input] : recipe.inputs) {
      if (input.requires_grad()) leaves.emplace_back(input, name);
    }
    for (const Parameter& p : subject.layer->parameters()) leaves.push_back(p);
  }

  [[nodiscard]] Parameters outputs() const {
    Parameters named;
    for (const Tensor& y : subject.call(recipe)) named.emplace_back(y, join("output", named.size()));
    return named;
  }

  static Tensor weighted_sum(const Parameters& outputs) {
    Tensor total = zeros({}, outputs[0].dtype());
    for (const Parameter& y : outputs) total = total + sum(y * noise(y.name, y.shape(), y.dtype()));
    return total;
  }

  /// The outputs, the gradients and the buffers after one pass.
  [[nodiscard]] Parameters results() const {
    Parameters all = outputs();
    weighted_sum(all).backward();
    for (const Parameter& leaf : leaves) all.emplace_back(leaf.grad(), leaf.name);
    for (const Parameter& buffer : subject.layer->buffers()) all.push_back(buffer);
    return all;
  }

  Recipe recipe;
  Subject subject;
  Parameters leaves;
};

/// The norm and four random projections, summed here so that no kernel checks itself.
std::vector<double> digest(const Tensor& x) {
  static Tensor directions = noise("digest", {0});
  const int64_t count = x.numel();
  if (directions.numel() < 4 * count) directions = noise("digest", {8 * count});
  const Tensor flat = x.detach().to(DType::f64).contiguous();
  const double *values = flat.values<double>().data(), *direction = directions.values<double>().data();
  std::vector<double> sums(5);
  for (int64_t row = 0; row < 5; ++row) {
    const double* other = row == 0 ? values : direction + (row - 1) * count;
    double total = 0;
    for (int64_t i = 0; i < count; ++i) total += values[i] * other[i];
    sums[row] = row == 0 ? std::sqrt(total) : total;
  }
  return sums;
}

struct Reference {
  std::string recipe, layout;
  Tensor digests;
};

class EveryLayer : public testing::TestWithParam<std::string> {
 protected:
  /// Runs `check` on each of the fixture's cases for this kind of layer.
  static void for_each_case(const std::function<void(const Reference&)>& check) {
    static const auto file = fixture("layers");
    int count = 0;
    for (const auto& [key, text] : file.metadata) {
      if (!text.starts_with(GetParam() + ' ')) continue;
      const std::size_t arrow = text.find(" ->");
      SCOPED_TRACE(text.substr(0, arrow));
      EXPECT_NO_THROW(check({text.substr(0, arrow), text.substr(arrow + 3), file.tensors.at(key)}));
      ++count;
    }
    EXPECT_GT(count, 0);
  }

  static void expect_results(const Reference& reference, DType dtype, bool strided) {
    const Parameters results = Trial(reference.recipe, dtype, strided).results();
    std::string layout;
    for (const Parameter& result : results) layout += join(' ', result.name, result.shape());
    ASSERT_EQ(layout, reference.layout);
    for (int64_t i = 0; i < std::ssize(results); ++i) {
      const std::vector<double> expected = reference.digests[i].to_vector<double>();
      const double allowed = (dtype == DType::f32 ? 1e-5 : 1e-11) * (1 + expected[0]);
      EXPECT_THAT(digest(results[i]), testing::Pointwise(testing::DoubleNear(allowed), expected))
          << results[i].name << " in " << to_string(dtype);
    }
  }
};

TEST_P(EveryLayer, MatchesPyTorch) {
  for_each_case([](const Reference& reference) {
    expect_results(reference, DType::f64, false);
    expect_results(reference, DType::f32, false);
  });
}

TEST_P(EveryLayer, MatchesPyTorchOnStridedInputs) {
  for_each_case([](const Reference& reference) { expect_results(reference, DType::f32, true); });
}

TEST_P(EveryLayer, GivesTheSameBitsOnOneThread) {
  for_each_case([](const Reference& reference) {
    const Parameters usual = Trial(reference.recipe, DType::f32).results();
    const ThreadLimit limit(1);
    const Parameters alone = Trial(reference.recipe, DType::f32).results();
    for (std::size_t i = 0; i < usual.size(); ++i)
      EXPECT_THAT(alone[i], is_identical(usual[i])) << usual[i].name;
  });
}

TEST_P(EveryLayer, GivesTheSameOutputsWithoutGradients) {
  for_each_case([](const Reference& reference) {
    const Trial trial(reference.recipe, DType::f32);
    const Parameters usual = trial.outputs();
    const NoGrad guard;
    const Parameters unrecorded = trial.outputs();
    for (std::size_t i = 0; i < usual.size(); ++i)
      EXPECT_THAT(unrecorded[i], is_close(usual[i])) << usual[i].name;
  });
}

TEST_P(EveryLayer, PassesGradcheck) {
  int checked = 0;
  for_each_case([&](const Reference& reference) {
    const Trial trial(reference.recipe, DType::f64);
    int64_t size = 0;
    for (const Parameter& leaf : trial.leaves) size += leaf.numel();
    if (size > 600 || trial.recipe.optional("padding_idx")) return;  // that row's gradient is withheld
    const auto f = [&](const std::vector<Tensor>&) { return Trial::weighted_sum(trial.outputs()); };
    EXPECT_TRUE(autograd::gradcheck(f, std::vector<Tensor>(trial.leaves.begin(), trial.leaves.end())));
    ++checked;
  });
  EXPECT_GT(checked, 0);
}

INSTANTIATE_TEST_SUITE_P(Fixture, EveryLayer,
                         testing::Values("Linear", "ReLU", "Tanh", "Sigmoid", "GELU", "SiLU", "LeakyReLU",
                                         "ELU", "Softplus", "Softmax", "LogSoftmax", "Identity", "Dropout",
                                         "Flatten", "Unflatten", "Embedding", "Conv1d", "Conv2d",
                                         "ConvTranspose2d", "MaxPool1d", "MaxPool2d", "AvgPool1d",
                                         "AvgPool2d", "AdaptiveAvgPool1d", "AdaptiveAvgPool2d", "BatchNorm1d",
                                         "BatchNorm2d", "LayerNorm", "RMSNorm", "LSTM", "GRU",
                                         "MultiheadAttention", "TransformerEncoderLayer",
                                         "TransformerEncoder", "MSELoss", "L1Loss", "HuberLoss",
                                         "BCEWithLogitsLoss", "NLLLoss", "CrossEntropyLoss"),
                         [](const auto& kind) { return kind.param; });

}  // namespace
}  // namespace gradus::test
