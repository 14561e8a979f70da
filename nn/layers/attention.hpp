// Multi-head attention.
#pragma once

#include <gradus/nn/layers/linear.hpp>

#include <optional>

namespace gradus::nn {

struct MultiheadAttentionOptions {
  double dropout = 0;  ///< On the attention weights.
  bool bias = true;
  std::optional<int64_t> kdim{}, vdim{};  ///< The features of keys and values; embed_dim unless given.
  bool batch_first = false;
};

/// As in PyTorch, `true` in a boolean mask hides a key, and a real mask is added to the scores.
struct AttendOptions {
  Tensor key_padding_mask{};  ///< [N, S]
  /// Without the weights the fused kernel runs: it is faster, and its memory is linear in L and S.
  bool need_weights = true;
  Tensor attn_mask{};  ///< [L, S] or [N * num_heads, L, S]
  bool average_attn_weights = true;
  bool is_causal = false;  ///< Query i sees keys 0 to i. It needs no mask, and may be combined with both.
};

struct AttentionResult {
  Tensor output;   ///< Shaped as the query.
  Tensor weights;  ///< [N, L, S], or [N, num_heads, L, S] if not averaged, or undefined if not needed.
};

/// Attention of a query [L, N, embed_dim] to a key [S, N, kdim] and a value [S, N, vdim]. With batch_first N
/// comes first, and it may be left out. A query that sees no key attends to nothing.
class MultiheadAttention
    : public detail::BuiltIn<MultiheadAttention, AttentionResult, Tensor, Tensor, AttendOptions> {
 public:
  MultiheadAttention(int64_t embed_dim, int64_t num_heads, const MultiheadAttentionOptions& options = {});

  AttentionResult operator()(const Tensor& query, const Tensor& key, const Tensor& value,
                             const AttendOptions& options = {}) const {
    return BuiltIn::operator()(query, key, value, options);
  }
  AttentionResult forward(const Tensor& query, const Tensor& key, const Tensor& value,
                          const AttendOptions& options = {}) const override;
  void members(Visitor& visit) override;
  [[nodiscard]] std::string settings() const override;

  /// One packed weight if all three inputs have embed_dim features; otherwise three.
  Tensor in_proj_weight, q_proj_weight, k_proj_weight, v_proj_weight, in_proj_bias;
  Linear out_proj;

 private:
  void check_inputs(const Tensor& query, const Tensor& key, const Tensor& value) const;
  [[nodiscard]] std::array<Tensor, 3> project(const Tensor& query, const Tensor& key,
                                              const Tensor& value) const;

  int64_t embed_dim_, num_heads_;
  MultiheadAttentionOptions options_;
};

}  // namespace gradus::nn
