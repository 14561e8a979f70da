// The encoder block's residual branches, and the stack of blocks.
#include <gradus/nn/layers/transformer.hpp>

#include <gradus/autograd/ops/arithmetic.hpp>

namespace gradus::nn {

TransformerEncoderLayer::TransformerEncoderLayer(int64_t d_model, int64_t nhead,
                                                 const TransformerOptions& options)
    : self_attn(d_model, nhead,
                {.dropout = options.dropout, .bias = options.bias, .batch_first = options.batch_first}),
      linear1(d_model, options.dim_feedforward, {.bias = options.bias}),
      linear2(options.dim_feedforward, d_model, {.bias = options.bias}),
      norm1(d_model, {.eps = options.layer_norm_eps, .bias = options.bias}),
      norm2(d_model, {.eps = options.layer_norm_eps, .bias = options.bias}),
      dropout(options.dropout),
      nhead_(nhead),
      options_(options) {
  if (options.activation == nullptr)
    fail("TransformerEncoderLayer: expected an activation, got a null pointer");
}

Tensor TransformerEncoderLayer::forward(const Tensor& x, const TransformerMasks& masks) const {
  const auto attend = [&](const Tensor& h) {
    const AttendOptions options{.key_padding_mask = masks.src_key_padding_mask,
                                .need_weights = false,
                                .attn_mask = masks.src_mask,
                                .is_causal = masks.is_causal};
    return dropout(self_attn(h, h, h, options).output);
  };
  const auto feed_forward = [&](const Tensor& h) {
    const Tensor hidden =
        options_.activation == relu ? linear1(h, Activation::relu) : options_.activation(linear1(h));
    return dropout(linear2(dropout(hidden)));
  };
  if (options_.norm_first) {
    const Tensor h = x + attend(norm1(x));
    return h + feed_forward(norm2(h));
  }
  const Tensor h = norm1(x + attend(x));
  return norm2(h + feed_forward(h));
}

void TransformerEncoderLayer::members(Visitor& visit) {
  visit("self_attn", self_attn);
  visit("linear1", linear1);
  visit("dropout", dropout);
  visit("linear2", linear2);
  visit("norm1", norm1);
  visit("norm2", norm2);
}

TransformerEncoderLayer TransformerEncoderLayer::clone() const {
  TransformerEncoderLayer copy(linear1.weight.size(1), nhead_, options_);
  copy.to(linear1.weight.dtype());
  copy_state(copy, *this);
  return copy;
}

TransformerEncoder::TransformerEncoder(const TransformerEncoderLayer& layer, int64_t num_layers,
                                       std::optional<LayerNorm> final_norm)
    : norm(std::move(final_norm)) {
  detail::at_least(1, "TransformerEncoder", "num_layers", num_layers);
  while (layers.size() < num_layers) layers.push_back(layer.clone());
}

Tensor TransformerEncoder::forward(const Tensor& x, const TransformerMasks& masks) const {
  Tensor h = x;
  for (const TransformerEncoderLayer& layer : layers) h = layer(h, masks);
  return norm ? (*norm)(h) : h;
}

void TransformerEncoder::members(Visitor& visit) {
  visit("layers", layers);
  visit("norm", norm);
}

}  // namespace gradus::nn
