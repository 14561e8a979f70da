// The Transformer encoder and its block.
#pragma once

#include <gradus/autograd/ops/nn/activations.hpp>
#include <gradus/nn/layers/attention.hpp>
#include <gradus/nn/layers/dropout.hpp>
#include <gradus/nn/layers/normalization.hpp>
#include <gradus/nn/module_list.hpp>

namespace gradus::nn {

struct TransformerOptions {
  int64_t dim_feedforward = 2048;
  double dropout = 0.1;
  Tensor (*activation)(const Tensor&) = relu;  ///< `gelu`, or a function of your own.
  double layer_norm_eps = 1e-5;
  bool batch_first = false;
  bool norm_first = false;  ///< Normalize the input of each branch instead of each sum.
  bool bias = true;
};

/// They mean what they do in AttendOptions.
struct TransformerMasks {
  Tensor src_mask{}, src_key_padding_mask{};
  bool is_causal = false;
};

/// Self-attention and a feed-forward network, each on a residual branch, for [T, N, d_model] or, with
/// batch_first, [N, T, d_model]. Called with `{.is_causal = true}` it is the block of a GPT.
class TransformerEncoderLayer : public detail::BuiltIn<TransformerEncoderLayer, Tensor, TransformerMasks> {
 public:
  TransformerEncoderLayer(int64_t d_model, int64_t nhead, const TransformerOptions& options = {});

  Tensor operator()(const Tensor& x, const TransformerMasks& masks = {}) const {
    return BuiltIn::operator()(x, masks);
  }
  Tensor forward(const Tensor& x, const TransformerMasks& masks = {}) const override;
  void members(Visitor& visit) override;
  /// A layer with the same settings and its own copy of the weights.
  [[nodiscard]] TransformerEncoderLayer clone() const;

  MultiheadAttention self_attn;
  Linear linear1, linear2;
  LayerNorm norm1, norm2;
  Dropout dropout;

 private:
  int64_t nhead_;
  TransformerOptions options_;
};

/// A stack of blocks, and an optional LayerNorm after them. As in PyTorch, all start with the weights of
/// `layer`; a ModuleList gives each its own.
struct TransformerEncoder : detail::BuiltIn<TransformerEncoder, Tensor, TransformerMasks> {
  TransformerEncoder(const TransformerEncoderLayer& layer, int64_t num_layers,
                     std::optional<LayerNorm> final_norm = {});

  Tensor operator()(const Tensor& x, const TransformerMasks& masks = {}) const {
    return BuiltIn::operator()(x, masks);
  }
  Tensor forward(const Tensor& x, const TransformerMasks& masks = {}) const override;
  void members(Visitor& visit) override;

  ModuleList<TransformerEncoderLayer> layers;
  std::optional<LayerNorm> norm;
};

}  // namespace gradus::nn
