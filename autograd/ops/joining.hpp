// Joining tensors along a dimension, and splitting them.
#pragma once

#include <gradus/autograd/record.hpp>

namespace gradus {

/// A vector of tensors whose memory comes from the pool.
struct Tensors : pool::Vector<Tensor> {
  using pool::Vector<Tensor>::vector;
  operator std::vector<Tensor>() const { return {begin(), end()}; }
};

/// Joins tensors along an existing dimension, or along a new one.
Tensor cat(autograd::TensorList tensors, int64_t dim = 0);
Tensor stack(autograd::TensorList tensors, int64_t dim = 0);

/// Views of `size` entries each along `dim`; the last may be shorter.
Tensors split(const Tensor& x, int64_t size, int64_t dim = 0);
/// Views of the given sizes, which must add up to that of `dim`.
Tensors split(const Tensor& x, std::span<const int64_t> sizes, int64_t dim = 0);
inline Tensors split(const Tensor& x, std::initializer_list<int64_t> sizes, int64_t dim = 0) {
  return split(x, std::span(sizes), dim);
}
/// At most `chunks` views of equal size; the last may be shorter.
Tensors chunk(const Tensor& x, int64_t chunks, int64_t dim = 0);

}  // namespace gradus
