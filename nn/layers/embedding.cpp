// Embedding's first weights and summary.
#include <gradus/nn/layers/embedding.hpp>

#include <gradus/nn/layers/support.hpp>

namespace gradus::nn {

Embedding::Embedding(int64_t num_embeddings, int64_t embedding_dim, const EmbeddingOptions& chosen)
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

std::string Embedding::settings() const {
  return join(weight.size(0), ", ", weight.size(1),
              detail::unless_default(-1, "padding_idx", options.padding_idx.value_or(-1)));
}

}  // namespace gradus::nn
