// Activation functions as layers.
#pragma once

#include <gradus/autograd/ops/nn/activations.hpp>
#include <gradus/nn/layers/built_in.hpp>

namespace gradus::nn {

struct ReLU : detail::BuiltIn<ReLU> {
  Tensor forward(const Tensor& x) const override { return relu(x); }
};

struct Tanh : detail::BuiltIn<Tanh> {
  Tensor forward(const Tensor& x) const override { return tanh(x); }
};

struct Sigmoid : detail::BuiltIn<Sigmoid> {
  Tensor forward(const Tensor& x) const override { return sigmoid(x); }
};

/// The exact form, x Phi(x).
struct GELU : detail::BuiltIn<GELU> {
  Tensor forward(const Tensor& x) const override { return gelu(x); }
};

struct SiLU : detail::BuiltIn<SiLU> {
  Tensor forward(const Tensor& x) const override { return silu(x); }
};

struct LeakyReLU : detail::BuiltIn<LeakyReLU> {
  explicit LeakyReLU(double slope = 0.01) : negative_slope(slope) {}

  Tensor forward(const Tensor& x) const override { return leaky_relu(x, negative_slope); }
  [[nodiscard]] std::string settings() const override { return join(negative_slope); }

  double negative_slope;
};

struct ELU : detail::BuiltIn<ELU> {
  explicit ELU(double scale = 1) : alpha(scale) {}

  Tensor forward(const Tensor& x) const override { return elu(x, alpha); }
  [[nodiscard]] std::string settings() const override { return join(alpha); }

  double alpha;
};

struct Softplus : detail::BuiltIn<Softplus> {
  explicit Softplus(double sharpness = 1, double linear_above = 20)
      : beta(sharpness), threshold(linear_above) {}

  Tensor forward(const Tensor& x) const override { return softplus(x, beta, threshold); }
  [[nodiscard]] std::string settings() const override { return join(beta, ", ", threshold); }

  double beta, threshold;
};

struct Softmax : detail::BuiltIn<Softmax> {
  explicit Softmax(int64_t along) : dim(along) {}

  Tensor forward(const Tensor& x) const override { return softmax(x, dim); }
  [[nodiscard]] std::string settings() const override { return join(dim); }

  int64_t dim;
};

struct LogSoftmax : detail::BuiltIn<LogSoftmax> {
  explicit LogSoftmax(int64_t along) : dim(along) {}

  Tensor forward(const Tensor& x) const override { return log_softmax(x, dim); }
  [[nodiscard]] std::string settings() const override { return join(dim); }

  int64_t dim;
};

}  // namespace gradus::nn
