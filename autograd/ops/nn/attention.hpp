// Scaled dot-product attention.
#pragma once

#include <gradus/autograd/tensor.hpp>

#include <optional>

namespace gradus {

struct AttentionOptions {
  /// Broadcasts to [..., L, S]. Booleans say which keys take part; reals are added to the scores.
  Tensor attn_mask{};
  double dropout_p = 0;
  bool is_causal = false;         ///< Query i sees keys 0 to i. It may be combined with a mask.
  std::optional<double> scale{};  ///< 1 / sqrt(E) unless given.
};

/// softmax(query key^T scale + mask) value, for query [..., L, E], key [..., S, E] and value [..., S, V]. A
/// query that sees no key gives zeros. Memory is linear in L and S. Strided views, such as the heads of one
/// packed projection, are read in place; a 4-d result is laid out so that transpose(1, 2) is contiguous.
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options = {});

namespace ops {

/// The [..., L, S] weights that it gives the values, after dropout, for arguments that have been checked.
/// They are made from ordinary ops, so they have derivatives of every order.
Tensor attention_weights(const Tensor& query, const Tensor& key, const AttentionOptions& options);

}  // namespace ops
}  // namespace gradus
