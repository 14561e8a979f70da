// Batch, layer and RMS normalization.
#pragma once

#include <gradus/autograd/ops/nn/normalization.hpp>
#include <gradus/nn/layers/built_in.hpp>

namespace gradus::nn {

struct BatchNormOptions {
  double eps = 1e-5;
  std::optional<double> momentum = 0.1;  ///< With std::nullopt, all batches so far count the same.
  bool affine = true, track_running_stats = true;
};

/// Normalizes each channel with the batch's statistics in training, and with the running ones in eval mode.
/// BatchNorm1d takes [N, C] or [N, C, L], and BatchNorm2d [N, C, H, W].
template <int Dimensions>
struct BatchNorm : detail::BuiltIn<BatchNorm<Dimensions>> {
  explicit BatchNorm(int64_t channels, const BatchNormOptions& chosen = {});

  Tensor forward(const Tensor& x) const override { return normalize(x, NormActivation::none); }
  /// With the activation in the same passes. A template, which Clang doesn't take for a failed override.
  Tensor forward(const Tensor& x, std::same_as<NormActivation> auto activation) const {
    return normalize(x, activation);
  }
  void members(Visitor& visit) override;
  [[nodiscard]] std::string name() const override { return join("BatchNorm", Dimensions, 'd'); }
  [[nodiscard]] std::string settings() const override { return join(num_features); }

  int64_t num_features;
  BatchNormOptions options;
  Tensor weight, bias, running_mean, running_var, num_batches_tracked;

 private:
  [[nodiscard]] Tensor normalize(const Tensor& x, NormActivation activation) const;
};

extern template struct BatchNorm<1>;
extern template struct BatchNorm<2>;
using BatchNorm1d = BatchNorm<1>;
using BatchNorm2d = BatchNorm<2>;

struct LayerNormOptions {
  double eps = 1e-5;
  bool elementwise_affine = true, bias = true;
};

/// Gives each sample a mean of 0 and a variance of 1 over its last dimensions, then scales and shifts it.
struct LayerNorm : detail::BuiltIn<LayerNorm> {
  explicit LayerNorm(const Shape& shape, const LayerNormOptions& options = {});

  Tensor forward(const Tensor& x) const override {
    return layer_norm(x, normalized_shape, weight, bias, eps);
  }
  void members(Visitor& visit) override { detail::visit_weight_and_bias(visit, weight, bias, Role::other); }
  [[nodiscard]] std::string settings() const override { return join(normalized_shape); }

  Shape normalized_shape;
  double eps;
  Tensor weight, bias;
};

struct RMSNormOptions {
  std::optional<double> eps{};  ///< The machine epsilon of the input's type unless given.
  bool elementwise_affine = true;
};

/// Gives each sample a mean square of 1 over its last dimensions, then scales it.
struct RMSNorm : detail::BuiltIn<RMSNorm> {
  explicit RMSNorm(const Shape& shape, const RMSNormOptions& options = {});

  Tensor forward(const Tensor& x) const override { return rms_norm(x, normalized_shape, weight, eps); }
  void members(Visitor& visit) override { detail::visit_weight_and_bias(visit, weight, {}, Role::other); }
  [[nodiscard]] std::string settings() const override { return join(normalized_shape); }

  Shape normalized_shape;
  std::optional<double> eps;
  Tensor weight;
};

}  // namespace gradus::nn
