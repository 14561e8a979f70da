// Reading and adding by index.
// Indices are i64 tensors with values in [0, size); any other value is an Error.
#pragma once

#include <gradus/autograd/tensor.hpp>

#include <optional>

namespace gradus {

/// For dim = 1: out[i][j] = x[i][index[i][j]].
Tensor gather(const Tensor& x, int64_t dim, const Tensor& index);
/// A copy of `x` in which, for dim = 1, out[i][index[i][j]] += source[i][j].
Tensor scatter_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source);
/// The slices along `dim` that a vector of indices names.
Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index);

struct EmbeddingLookupOptions {
  std::optional<int64_t> padding_idx{};  ///< This row gets no gradient.
};

/// The rows of weight [count, width] that `indices` names, as [..., width].
Tensor embedding(const Tensor& indices, const Tensor& weight, const EmbeddingLookupOptions& options = {});

/// [..., num_classes], of type i64. With -1, one class more than the largest index.
Tensor one_hot(const Tensor& indices, int64_t num_classes = -1);

}  // namespace gradus
