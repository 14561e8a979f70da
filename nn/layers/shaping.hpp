// Layers that only change a shape.
#pragma once

#include <gradus/nn/layers/built_in.hpp>

namespace gradus::nn {

struct Identity : detail::BuiltIn<Identity> {
  Tensor forward(const Tensor& x) const override { return x; }
};

/// Joins dimensions: by default all but the batch's.
struct Flatten : detail::BuiltIn<Flatten> {
  explicit Flatten(int64_t first = 1, int64_t last = -1) : start_dim(first), end_dim(last) {}

  Tensor forward(const Tensor& x) const override { return x.flatten(start_dim, end_dim); }
  [[nodiscard]] std::string settings() const override { return join(start_dim, ", ", end_dim); }

  int64_t start_dim, end_dim;
};

/// Splits a dimension into several, of which one may be -1.
struct Unflatten : detail::BuiltIn<Unflatten> {
  Unflatten(int64_t which, const Shape& into) : dim(which), sizes(into) {}

  Tensor forward(const Tensor& x) const override {
    const int64_t at = wrap_dim("Unflatten", dim, x.shape());
    if (x.dim() == 0) fail("Unflatten: expected at least one dimension, got shape []");
    Shape shape = x.shape().sub(0, at);
    for (const int64_t size : sizes) shape.push_back(size);
    for (const int64_t size : x.shape().sub(at + 1, x.dim())) shape.push_back(size);
    return x.reshape(shape);
  }
  [[nodiscard]] std::string settings() const override { return join(dim, ", ", sizes); }

  int64_t dim;
  Shape sizes;
};

}  // namespace gradus::nn
