// Attention as one fused node, and composed from ordinary ops.
#include <gradus/autograd/ops/nn/attention.hpp>

#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/matmul.hpp>
#include <gradus/autograd/ops/nn/activations.hpp>
#include <gradus/autograd/ops/nn/fused.hpp>
#include <gradus/autograd/ops/reductions.hpp>
#include <gradus/autograd/ops/sampling.hpp>
#include <gradus/lib/kernels/nn/attention.hpp>

#include <algorithm>
#include <cmath>

namespace gradus {

using namespace ops;

namespace {

constexpr const char* attention_name = "scaled_dot_product_attention";

struct AttentionSettings {
  double scale;
  bool is_causal;
  double dropout_p;
  Generator generator;
};

double scale_of(const Tensor& query, const AttentionOptions& options) {
  return options.scale.value_or(1 / std::sqrt(std::max<double>(query.size(-1), 1)));
}

// Unlike the kernel, it holds all the scores at once.
Tensor composed_attention(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& mask,
                          const AttentionSettings& s) {
  return matmul(attention_weights(query, key, {mask, s.dropout_p, s.is_causal, s.scale}), value);
}

kernel::Attention for_kernel(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& mask,
                             const AttentionSettings& s) {
  const Shape scores = query.shape().with(query.dim() - 1, key.size(-2));
  return {query.array(), key.array(), value.array(), mask.defined() ? mask.array().expand(scores) : Array(),
          s.scale,       s.is_causal, s.dropout_p,   s.generator};
}

// [N, heads, L, E] is stored as [N, L, heads, E], which is how the layers on either side want it.
Tensor empty_heads(const Shape& shape, DType dtype) {
  return shape.size() == 4 ? Tensor(Array(shape, dtype, {4, 2, 3, 1})) : empty(shape, dtype);
}

void attention_backward(const Context& c, const AttentionSettings& settings) {
  const Tensor &query = c.saved(0), &key = c.saved(1), &value = c.saved(2), &mask = c.saved(3);
  if (is_grad_enabled()) {
    if (settings.dropout_p > 0) autograd::require_first_order("scaled_dot_product_attention with dropout");
    return differentiate_definition<3>(c, [&](const Tensor& q, const Tensor& k, const Tensor& v) {
      return composed_attention(q, k, v, mask, settings);
    });
  }
  std::array<Tensor, 3> gradients;
  for (std::size_t i = 0; i < 3; ++i) gradients[i] = empty_heads(c.saved(i).shape(), query.dtype());
  kernel::attend_gradient(for_kernel(query, key, value, mask, settings), gradients[0].array(),
                          gradients[1].array(), gradients[2].array(), c.grad().array());
  for (std::size_t i = 0; i < 3; ++i) c.send(i, std::move(gradients[i]));
}

Tensor additive_mask(const Tensor& mask, const Tensor& query, const Shape& scores) {
  if (!mask.defined()) return mask;
  if (!broadcasts_to(mask.shape(), scores))
    fail(attention_name, ": a mask of shape ", mask.shape(), " doesn't broadcast to ", scores);
  if (mask.dtype() == DType::boolean) return where(mask, zeros({}, query.dtype()), -INFINITY);
  real_dtype(attention_name, {query, mask});
  return mask;
}

}  // namespace

Tensor ops::attention_weights(const Tensor& query, const Tensor& key, const AttentionOptions& options) {
  Tensor scores = matmul(query * scale_of(query, options), key.transpose(-2, -1));
  const Tensor mask = additive_mask(options.attn_mask, query, scores.shape());
  if (mask.defined()) scores = scores + mask;
  if (options.is_causal)
    scores = masked_fill(scores, arange(key.size(-2)) > arange(query.size(-2)).unsqueeze(1), -INFINITY);
  if (scores.numel() == 0) return scores;
  const Tensor fully_masked = amax(scores.detach(), -1, true) == -INFINITY;
  if (any(fully_masked).item() == 0) return dropout(softmax(scores, -1), options.dropout_p);
  return dropout(masked_fill(softmax(masked_fill(scores, fully_masked, 0), -1), fully_masked, 0),
                 options.dropout_p);
}

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options) {
  const DType dtype = real_dtype(attention_name, {query, key, value});
  if (std::min({query.dim(), key.dim(), value.dim()}) < 2 || query.size(-1) != key.size(-1) ||
      key.size(-2) != value.size(-2)) {
    fail(attention_name, ": expected query [..., L, E], key [..., S, E] and value [..., S, V], got ",
         query.shape(), ", ", key.shape(), " and ", value.shape());
  }
  if (!(options.dropout_p >= 0 && options.dropout_p <= 1))
    fail(attention_name, ": dropout_p must be in [0, 1], got ", options.dropout_p);
  const auto leading = [](const Tensor& x) { return x.shape().sub(0, x.dim() - 2); };
  const Shape heads = broadcast_shapes(
      attention_name, broadcast_shapes(attention_name, leading(query), leading(key)), leading(value));
  const auto of_heads = [&](int64_t rows, int64_t cols) {
    return heads.inserted(heads.size(), rows).inserted(heads.size() + 1, cols);
  };
  const auto expanded = [&](const Tensor& x) {
    return leading(x) == heads ? x : x.expand(of_heads(x.size(-2), x.size(-1)));
  };
  const Tensor q = expanded(query), k = expanded(key), v = expanded(value);
  const Tensor mask = additive_mask(options.attn_mask, query, of_heads(q.size(-2), k.size(-2)));

  AttentionSettings settings{scale_of(q, options), options.is_causal, options.dropout_p, Generator()};
  if (q.numel() == 0 || v.numel() == 0 || autograd::is_recorded({mask}))
    return composed_attention(q, k, v, mask, settings);
  if (options.dropout_p > 0) settings.generator.manual_seed(default_generator().next());
  const Tensor out = empty_heads(of_heads(q.size(-2), v.size(-1)), dtype);
  kernel::attend(for_kernel(q, k, v, mask, settings), out.array());
  return record(attention_name, out, {q, k, v}, save(q, k, v, mask),
                [settings](const Context& c) { attention_backward(c, settings); });
}

}  // namespace gradus
