// A Llama-style decoder: RMSNorm, rotary positions made from slices, and a SwiGLU feed-forward layer.
#pragma once

#include <gradus/gradus.hpp>

#include <cmath>

namespace gradus::bench {

struct DecoderOptions {
  int64_t vocabulary = 8192, width = 384, heads = 6, hidden = 1024, blocks = 4;
};

/// Rotates each pair of features (i, i + head_width / 2) by an angle that grows with the position.
class RotaryPositions {
 public:
  RotaryPositions(int64_t length, int64_t head_width) {
    constexpr double base = 10'000;
    const Tensor frequencies =
        exp(arange(0, head_width, 2).to(DType::f32) * (-std::log(base) / static_cast<double>(head_width)));
    const Tensor half = arange(length).unsqueeze(1) * frequencies, angles = cat({half, half}, -1);
    cos_ = cos(angles);
    sin_ = sin(angles);
  }

  /// `x` is [N, heads, length, head_width].
  Tensor operator()(const Tensor& x) const {
    const int64_t half = x.size(-1) / 2;
    return x * cos_ + cat({-x.slice(-1, half), x.slice(-1, 0, half)}, -1) * sin_;
  }

 private:
  Tensor cos_, sin_;
};

struct DecoderBlock : nn::Layer<DecoderBlock> {
  explicit DecoderBlock(const DecoderOptions& size)
      : heads(size.heads),
        attention_norm(size.width, {.eps = 1e-5}),
        ffn_norm(size.width, {.eps = 1e-5}),
        q_proj(size.width, size.width, {.bias = false}),
        k_proj(size.width, size.width, {.bias = false}),
        v_proj(size.width, size.width, {.bias = false}),
        o_proj(size.width, size.width, {.bias = false}),
        gate_proj(size.width, size.hidden, {.bias = false}),
        up_proj(size.width, size.hidden, {.bias = false}),
        down_proj(size.hidden, size.width, {.bias = false}) {}

  Tensor attend(const Tensor& x, const RotaryPositions& rotate) const {
    const auto split_heads = [&](const Tensor& y) {
      return y.reshape({x.size(0), x.size(1), heads, -1}).transpose(1, 2);
    };
    const Tensor q = rotate(split_heads(q_proj(x))), k = rotate(split_heads(k_proj(x)));
    const Tensor y = scaled_dot_product_attention(q, k, split_heads(v_proj(x)), {.is_causal = true});
    return o_proj(y.transpose(1, 2).flatten(2));
  }
  Tensor feed_forward(const Tensor& x) const { return down_proj(silu(gate_proj(x)) * up_proj(x)); }

  Tensor forward(const Tensor& x, const RotaryPositions& rotate) const {
    const Tensor h = x + attend(attention_norm(x), rotate);
    return h + feed_forward(ffn_norm(h));
  }
  void members(nn::Visitor& visit) override {
    visit("attention_norm", attention_norm);
    visit("q_proj", q_proj);
    visit("k_proj", k_proj);
    visit("v_proj", v_proj);
    visit("o_proj", o_proj);
    visit("ffn_norm", ffn_norm);
    visit("gate_proj", gate_proj);
    visit("up_proj", up_proj);
    visit("down_proj", down_proj);
  }

  int64_t heads;
  nn::RMSNorm attention_norm, ffn_norm;
  nn::Linear q_proj, k_proj, v_proj, o_proj, gate_proj, up_proj, down_proj;
};

/// Tokens [N, T] to the logits [N, T, vocabulary] of the token after each.
struct Decoder : nn::Layer<Decoder> {
  explicit Decoder(const DecoderOptions& size = {})
      : head_width(size.width / size.heads),
        tokens(size.vocabulary, size.width),
        blocks(size.blocks, size),
        norm(size.width, {.eps = 1e-5}),
        head(size.width, size.vocabulary, {.bias = false}) {}

  Tensor forward(const Tensor& ids) const {
    const RotaryPositions rotate(ids.size(1), head_width);
    Tensor x = tokens(ids);
    for (const DecoderBlock& block : blocks) x = block(x, rotate);
    return head(norm(x));
  }
  void members(nn::Visitor& visit) override {
    visit("tokens", tokens);
    visit("blocks", blocks);
    visit("norm", norm);
    visit("head", head);
  }

  int64_t head_width;
  nn::Embedding tokens;
  nn::ModuleList<DecoderBlock> blocks;
  nn::RMSNorm norm;
  nn::Linear head;
};

}  // namespace gradus::bench
