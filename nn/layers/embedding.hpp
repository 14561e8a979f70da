// Embedding, a trained lookup table.
#pragma once

#include <gradus/autograd/ops/indexing.hpp>
#include <gradus/nn/layers/built_in.hpp>

namespace gradus::nn {

using EmbeddingOptions = EmbeddingLookupOptions;

/// A table of vectors: i64 indices [...] give [..., embedding_dim]. The row at `padding_idx` starts as zeros
/// and is not trained.
struct Embedding : detail::BuiltIn<Embedding> {
  Embedding(int64_t num_embeddings, int64_t embedding_dim, const EmbeddingOptions& chosen = {});

  Tensor forward(const Tensor& indices) const override { return embedding(indices, weight, options); }
  void members(Visitor& visit) override { visit("weight", weight, Role::embedding); }
  [[nodiscard]] std::string settings() const override;

  EmbeddingOptions options;
  Tensor weight;  ///< [num_embeddings, embedding_dim]
};

}  // namespace gradus::nn
