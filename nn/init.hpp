// Initializers, as in torch.nn.init. Each fills a real tensor in place, a parameter too, and returns it.
#pragma once

#include <gradus/autograd/tensor.hpp>

namespace gradus::nn::init {

Tensor constant_(const Tensor& x, double value);
inline Tensor zeros_(const Tensor& x) { return constant_(x, 0); }
inline Tensor ones_(const Tensor& x) { return constant_(x, 1); }
Tensor uniform_(const Tensor& x, double low = 0, double high = 1);
Tensor normal_(const Tensor& x, double mean = 0, double stddev = 1);

enum class Nonlinearity : std::uint8_t { linear, sigmoid, tanh, relu, leaky_relu };

/// The factor on a weight's standard deviation that makes up for the nonlinearity after it.
double calculate_gain(Nonlinearity nonlinearity, double negative_slope = 0.01);

/// Glorot and Bengio (2010): variance gain^2 * 2 / (fan_in + fan_out), for a weight [out, in, ...].
Tensor xavier_uniform_(const Tensor& x, double gain = 1);
Tensor xavier_normal_(const Tensor& x, double gain = 1);

enum class FanMode : std::uint8_t { fan_in, fan_out };

struct KaimingOptions {
  double a = 0;  ///< The negative slope of a leaky ReLU.
  FanMode mode = FanMode::fan_in;
  Nonlinearity nonlinearity = Nonlinearity::leaky_relu;
};

/// He et al. (2015): variance gain^2 / fan.
Tensor kaiming_uniform_(const Tensor& x, const KaimingOptions& options = {});
Tensor kaiming_normal_(const Tensor& x, const KaimingOptions& options = {});

}  // namespace gradus::nn::init
