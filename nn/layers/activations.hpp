#pragma once

#include <gradus/autograd/ops/nn/activations.hpp>
#include <gradus/nn/layer.hpp>

namespace gradus::nn {

struct ReLU : Layer<ReLU> {
  Tensor forward(const Tensor& x) const { return relu(x); }
};

struct Tanh : Layer<Tanh> {
  Tensor forward(const Tensor& x) const { return tanh(x); }
};

struct Sigmoid : Layer<Sigmoid> {
  Tensor forward(const Tensor& x) const { return sigmoid(x); }
};

/// The exact form, x Phi(x).
struct GELU : Layer<GELU> {
  Tensor forward(const Tensor& x) const { return gelu(x); }
};

struct SiLU : Layer<SiLU> {
  Tensor forward(const Tensor& x) const { return silu(x); }
};

struct LeakyReLU : Layer<LeakyReLU> {
  explicit LeakyReLU(double slope = 0.01) : negative_slope(slope) {}

  Tensor forward(const Tensor& x) const { return leaky_relu(x, negative_slope); }
  [[nodiscard]] std::string settings() const override { return join(negative_slope); }

  double negative_slope;
};

struct ELU : Layer<ELU> {
  explicit ELU(double scale = 1) : alpha(scale) {}

  Tensor forward(const Tensor& x) const { return elu(x, alpha); }
  [[nodiscard]] std::string settings() const override { return join(alpha); }

  double alpha;
};

struct Softplus : Layer<Softplus> {
  explicit Softplus(double sharpness = 1, double linear_above = 20)
      : beta(sharpness), threshold(linear_above) {}

  Tensor forward(const Tensor& x) const { return softplus(x, beta, threshold); }
  [[nodiscard]] std::string settings() const override { return join(beta, ", ", threshold); }

  double beta, threshold;
};

struct Softmax : Layer<Softmax> {
  explicit Softmax(int64_t along) : dim(along) {}

  Tensor forward(const Tensor& x) const { return softmax(x, dim); }
  [[nodiscard]] std::string settings() const override { return join(dim); }

  int64_t dim;
};

struct LogSoftmax : Layer<LogSoftmax> {
  explicit LogSoftmax(int64_t along) : dim(along) {}

  Tensor forward(const Tensor& x) const { return log_softmax(x, dim); }
  [[nodiscard]] std::string settings() const override { return join(dim); }

  int64_t dim;
};

}  // namespace gradus::nn
