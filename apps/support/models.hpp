// The models that the examples train, the benchmark times and the tests hold to PyTorch's results.

#pragma once

#include <gradus/gradus.hpp>

namespace gradus::apps {

/// Linear layers of these widths, with an activation between each two: `mlp({784, 256, 128, 10})`.
template <class Nonlinearity = nn::ReLU>
nn::Sequential mlp(const std::vector<int64_t>& widths) {
  nn::Sequential net;
  for (std::size_t i = 1; i < widths.size(); ++i) {
    if (i > 1) net.push_back(Nonlinearity());
    net.push_back(nn::Linear(widths[i - 1], widths[i]));
  }
  return net;
}

/// Images [N, 1, 28, 28] to the logits of ten classes.
inline nn::Sequential cnn() {
  nn::Sequential net;
  for (const auto& [in, out] : {std::pair{1, 32}, std::pair{32, 64}}) {
    net.push_back(nn::Conv2d(in, out, 3, {.padding = 1}));
    net.push_back(nn::ReLU());
    net.push_back(nn::MaxPool2d(2));
  }
  net.push_back(nn::Flatten());
  net.push_back(nn::Linear(int64_t{64} * 7 * 7, 10));
  return net;
}

/// Reads sequences [N, T, inputs] and answers [N, outputs] from its last state.
struct SequenceModel : nn::Layer<SequenceModel> {
  SequenceModel(int64_t inputs, int64_t hidden, int64_t outputs)
      : lstm(inputs, hidden, {.batch_first = true}), head(hidden, outputs) {}

  Tensor forward(const Tensor& x) const { return head(lstm(x).output.select(1, -1)); }
  void members(nn::Visitor& visit) override {
    visit("lstm", lstm);
    visit("head", head);
  }

  nn::LSTM lstm;
  nn::Linear head;
};

struct GptOptions {
  int64_t vocabulary = 65, context = 64, width = 128, heads = 4, blocks = 4;
};

/// Tokens [N, T], with T up to the context, to the logits [N, T, vocabulary] of the token after each.
struct Gpt : nn::Layer<Gpt> {
  explicit Gpt(const GptOptions& size = {})
      : tokens(size.vocabulary, size.width),
        positions(size.context, size.width),
        blocks(size.blocks, size.width, size.heads,
               nn::TransformerOptions{.dim_feedforward = 4 * size.width,
                                      .dropout = 0,
                                      .activation = gelu,
                                      .batch_first = true,
                                      .norm_first = true}),
        norm(size.width),
        head(size.width, size.vocabulary) {
    nn::init::normal_(tokens.weight, 0, 0.02);
    nn::init::normal_(positions.weight, 0, 0.02);
  }

  Tensor forward(const Tensor& ids) const {
    Tensor x = tokens(ids) + positions(arange(ids.size(-1)));
    for (const auto& block : blocks) x = block(x, {.is_causal = true});
    return head(norm(x));
  }
  void members(nn::Visitor& visit) override {
    visit("tokens", tokens);
    visit("positions", positions);
    visit("blocks", blocks);
    visit("norm", norm);
    visit("head", head);
  }

  nn::Embedding tokens, positions;
  nn::ModuleList<nn::TransformerEncoderLayer> blocks;
  nn::LayerNorm norm;
  nn::Linear head;
};

/// Cross-entropy at every position, for logits [N, T, vocabulary] and the tokens [N, T] that came next.
inline Tensor next_token_loss(const Tensor& logits, const Tensor& targets) {
  return cross_entropy(logits.flatten(0, 1), targets.flatten());
}

}  // namespace gradus::apps
