// Multi-head attention's projections and masks, around the attention op.
#include <gradus/nn/layers/attention.hpp>

#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/nn/attention.hpp>
#include <gradus/autograd/ops/reductions.hpp>

#include <limits>

namespace gradus::nn {
namespace {

constexpr double masked_score = -std::numeric_limits<double>::infinity();

Tensor as_scores(const Tensor& mask, DType dtype) {
  if (mask.dtype() == DType::boolean) return masked_fill(zeros(mask.shape(), dtype), mask, masked_score);
  if (!is_real(mask.dtype())) fail("expected a boolean or real mask, got ", mask.dtype());
  return mask.to(dtype);
}

/// Both masks as one that is added to the scores [N, heads, L, S]; undefined if there is neither.
Tensor merge_masks(const AttendOptions& options, const Tensor& q, int64_t keys, bool batched) {
  const int64_t batch = q.size(0), heads = q.size(1), queries = q.size(2);
  Tensor merged;
  if (const Tensor& mask = options.attn_mask; mask.defined()) {
    const Shape shared{queries, keys}, for_each_head{batch * heads, queries, keys};
    if (mask.shape() != shared && mask.shape() != for_each_head) {
      fail("expected an attn_mask of shape ", shared, " or ", for_each_head, ", got ", mask.shape());
    }
    merged = as_scores(mask.dim() == 2 ? mask : mask.reshape({batch, heads, queries, keys}), q.dtype());
  }
  if (const Tensor& mask = options.key_padding_mask; mask.defined()) {
    const Shape expected = batched ? Shape{batch, keys} : Shape{keys};
    if (mask.shape() != expected)
      fail("expected a key_padding_mask of shape ", expected, ", got ", mask.shape());
    const Tensor padding = as_scores(mask.reshape({batch, 1, 1, keys}), q.dtype());
    merged = merged.defined() ? merged + padding : padding;
  }
  return merged;
}

}  // namespace

MultiheadAttention::MultiheadAttention(int64_t embed_dim, int64_t num_heads,
                                       const MultiheadAttentionOptions& options)
    : out_proj(detail::at_least(1, "MultiheadAttention", "embed_dim", embed_dim), embed_dim,
               {.bias = options.bias}),
      embed_dim_(embed_dim),
      num_heads_(detail::at_least(1, "MultiheadAttention", "num_heads", num_heads)),
      options_(options) {
  if (embed_dim % num_heads != 0) {
    fail("MultiheadAttention: expected an embed_dim that ", num_heads, " heads divide, got ", embed_dim);
  }
  detail::fraction("MultiheadAttention", "dropout", options.dropout);
  const int64_t kdim = detail::at_least(1, "MultiheadAttention", "kdim", options.kdim.value_or(embed_dim));
  const int64_t vdim = detail::at_least(1, "MultiheadAttention", "vdim", options.vdim.value_or(embed_dim));

  const auto projection = [](int64_t out, int64_t in) {
    return parameter(init::xavier_uniform_(empty({out, in})));
  };
  if (kdim == embed_dim && vdim == embed_dim) {
    in_proj_weight = projection(3 * embed_dim, embed_dim);
  } else {
    q_proj_weight = projection(embed_dim, embed_dim);
    k_proj_weight = projection(embed_dim, kdim);
    v_proj_weight = projection(embed_dim, vdim);
  }
  if (options.bias) {
    in_proj_bias = parameter(zeros({3 * embed_dim}));
    init::zeros_(out_proj.bias);
  }
}

void MultiheadAttention::check_inputs(const Tensor& query, const Tensor& key, const Tensor& value) const {
  const int64_t rank = query.dim(), batch_dim = options_.batch_first ? 0 : 1;
  const int64_t kdim = options_.kdim.value_or(embed_dim_), vdim = options_.vdim.value_or(embed_dim_);
  if ((rank == 2 || rank == 3) && key.dim() == rank && query.size(-1) == embed_dim_ && key.size(-1) == kdim &&
      value.shape() == key.shape().with(rank - 1, vdim) &&
      (rank == 2 || key.size(batch_dim) == query.size(batch_dim))) {
    return;
  }
  const char* queries = options_.batch_first ? "[N, L, " : "[L, N, ";
  const char* keys = options_.batch_first ? "[N, S, " : "[S, N, ";
  fail("expected query ", queries, embed_dim_, "], key ", keys, kdim, "] and value ", keys, vdim,
       "], got shapes ", query.shape(), ", ", key.shape(), " and ", value.shape());
}

/// The projected query, key and value, each as a view [N, heads, length, embed_dim / heads].
std::array<Tensor, 3> MultiheadAttention::project(const Tensor& query, const Tensor& key,
                                                  const Tensor& value) const {
  const bool is_self = in_proj_weight.defined() && query.is_same(key) && query.is_same(value);
  const Tensor packed = is_self ? linear(query, in_proj_weight, in_proj_bias) : Tensor();
  const auto heads = [&](int64_t i, const Tensor& x, const Tensor& own_weight) {
    const auto third = [&](const Tensor& all_three, int64_t dim) {
      return all_three.defined() ? all_three.slice(dim, i * embed_dim_, (i + 1) * embed_dim_) : all_three;
    };
    const Tensor y = is_self ? third(packed, -1)
                             : linear(x, own_weight.defined() ? own_weight : third(in_proj_weight, 0),
                                      third(in_proj_bias, 0));
    const Tensor split =
        y.reshape({x.size(0), x.dim() == 3 ? x.size(1) : 1, num_heads_, embed_dim_ / num_heads_});
    return options_.batch_first && x.dim() == 3 ? split.transpose(1, 2) : split.permute({1, 2, 0, 3});
  };
  return {heads(0, query, q_proj_weight), heads(1, key, k_proj_weight), heads(2, value, v_proj_weight)};
}

AttentionResult MultiheadAttention::forward(const Tensor& query, const Tensor& key, const Tensor& value,
                                            const AttendOptions& options) const {
  check_inputs(query, key, value);
  const bool batched = query.dim() == 3;
  const auto [q, k, v] = project(query, key, value);
  const AttentionOptions attention{.attn_mask = merge_masks(options, q, k.size(2), batched),
                                   .dropout_p = options_.dropout > 0 && is_training() ? options_.dropout : 0,
                                   .is_causal = options.is_causal};
  Tensor weights = options.need_weights ? ops::attention_weights(q, k, attention) : Tensor();
  const Tensor heads =
      options.need_weights ? matmul(weights, v) : scaled_dot_product_attention(q, k, v, attention);
  if (options.need_weights && options.average_attn_weights) weights = mean(weights, 1);
  if (options.need_weights && !batched) weights = weights.squeeze(0);

  const Tensor joined = options_.batch_first && batched ? heads.transpose(1, 2) : heads.permute({2, 0, 1, 3});
  return {out_proj(joined.reshape(query.shape())), weights};
}

void MultiheadAttention::members(Visitor& visit) {
  visit("in_proj_weight", in_proj_weight, Role::matrix);
  visit("q_proj_weight", q_proj_weight, Role::matrix);
  visit("k_proj_weight", k_proj_weight, Role::matrix);
  visit("v_proj_weight", v_proj_weight, Role::matrix);
  visit("in_proj_bias", in_proj_bias);
  visit("out_proj", out_proj);
}

std::string MultiheadAttention::settings() const {
  return join(embed_dim_, ", ", num_heads_, detail::unless_default(0, "dropout", options_.dropout),
              detail::unless_default(false, "batch_first", options_.batch_first));
}

}  // namespace gradus::nn
