// Layer, RMS and batch normalization. Weights and biases are optional throughout.
#pragma once

#include <gradus/autograd/tensor.hpp>
#include <gradus/lib/kernels/nn/batch_norm.hpp>

#include <optional>

namespace gradus {

/// Normalizes over the last dimensions, which must be `normalized_shape`.
Tensor layer_norm(const Tensor& x, const Shape& normalized_shape, const Tensor& weight = {},
                  const Tensor& bias = {}, double eps = 1e-5);
/// With no `eps`, the machine epsilon of x's type.
Tensor rms_norm(const Tensor& x, const Shape& normalized_shape, const Tensor& weight = {},
                std::optional<double> eps = {});

struct BatchNormalizationOptions {
  bool training = false;
  double momentum = 0.1, eps = 1e-5;
};

/// Normalizes each channel of x [N, C, ...]. In training it uses the batch's statistics and updates the
/// running ones, if they are given; otherwise it uses the running ones.
Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                  const Tensor& weight = {}, const Tensor& bias = {},
                  const BatchNormalizationOptions& options = {},
                  NormActivation activation = NormActivation::none);

}  // namespace gradus
