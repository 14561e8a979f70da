// Embedding, a trained lookup table.
#pragma once

#include <gradus/autograd/ops/indexing.hpp>
#include <gradus/nn/layers/built_in.hpp>

namespace gradus::nn {

using EmbeddingOptions = EmbeddingLookupOptions;

/// A table of vectors: i64 indices [...] give [..., embedding_dim]. The row at `padding_idx` starts as zeros
/// and is not trained.
struct Embedding : detail::BuiltIn<Embedding> {
  Embedding(int64_t num_embeddings, int64_t embedding_dim, const EmbeddingOptions& chosen = {})
      : options(chosen) {
    const Tensor table = randn({detail::at_least(0, "Embedding", "num_embeddings", num_embeddings),
                                detail::at_least(0, "Embedding", "embedding_dim", embedding_dim)});
    if (std::optional<int64_t>& padding = options.padding_idx) {
      if (*padding < -num_embeddings || *padding >= num_embeddings) {
        fail("Embedding: padding_idx ", *padding, " is outside a table of ", num_embeddings, " rows");
      }
      if (*padding < 0) *padding += num_embeddings;
      table[*padding].zero_();
    }
    weight = parameter(table);
  }

  Tensor forward(const Tensor& indices) const override { return embedding(indices, weight, options); }
  void members(Visitor& visit) override { visit("weight", weight, Role::embedding); }
  [[nodiscard]] std::string settings() const override {
    return join(weight.size(0), ", ", weight.size(1),
                detail::unless_default(-1, "padding_idx", options.padding_idx.value_or(-1)));
  }

  EmbeddingOptions options;
  Tensor weight;  ///< [num_embeddings, embedding_dim]
};

}  // namespace gradus::nn
