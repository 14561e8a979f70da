// The initializers' formulas.
#include <gradus/nn/init.hpp>

#include <gradus/autograd/factories.hpp>
#include <gradus/autograd/mode.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

namespace gradus::nn::init {
namespace {

Tensor assign(const Tensor& x, const Tensor& values) {
  const NoGrad guard;
  return x.copy_(values);
}

/// How many inputs each output of a weight [out, in, ...] sees, or how many outputs each input feeds.
double fan(const char* op, const Tensor& x, FanMode mode) {
  if (x.dim() < 2) fail(op, ": expected a weight of 2 or more dimensions, got shape ", x.shape());
  const int64_t connections = x.shape().erased(mode == FanMode::fan_in ? 0 : 1).numel();
  return static_cast<double>(std::max<int64_t>(connections, 1));
}

double xavier_stddev(const char* op, const Tensor& x, double gain) {
  return gain * std::sqrt(2 / (fan(op, x, FanMode::fan_in) + fan(op, x, FanMode::fan_out)));
}

double kaiming_stddev(const char* op, const Tensor& x, const KaimingOptions& options) {
  return calculate_gain(options.nonlinearity, options.a) / std::sqrt(fan(op, x, options.mode));
}

Tensor uniform_with_stddev(const Tensor& x, double stddev) {
  return uniform_(x, -std::numbers::sqrt3 * stddev, std::numbers::sqrt3 * stddev);
}

}  // namespace

Tensor constant_(const Tensor& x, double value) {
  const NoGrad guard;
  return x.fill_(value);
}

Tensor uniform_(const Tensor& x, double low, double high) {
  if (!(low <= high && std::isfinite(high - low))) {
    fail("uniform_: expected finite bounds with low <= high, got ", low, " and ", high);
  }
  const Tensor draws = rand_like(x);
  return with_real_type(x.dtype(), [&]<class T>(T) {
    constexpr double largest = std::numeric_limits<T>::max();
    if (low < -largest || high > largest) fail("uniform_: ", x.dtype(), " can't hold ", low, " and ", high);
    // Rounding could carry a draw onto the upper bound, or below a lower bound that T can't hold.
    const T last = std::nextafter(static_cast<T>(high), static_cast<T>(low));
    const T first =
        static_cast<T>(low) < low ? std::nextafter(static_cast<T>(low), last) : static_cast<T>(low);
    const Tensor wide_enough = high - low > largest ? draws.to(DType::f64) : draws;
    return assign(x, wide_enough.mul_(high - low).add_(low).clamp_(first, last));
  });
}

Tensor normal_(const Tensor& x, double mean, double stddev) {
  if (!(stddev >= 0)) fail("normal_: expected a standard deviation of at least 0, got ", stddev);
  return assign(x, randn_like(x).mul_(stddev).add_(mean));
}

double calculate_gain(Nonlinearity nonlinearity, double negative_slope) {
  switch (nonlinearity) {
    case Nonlinearity::tanh: return 5.0 / 3;
    case Nonlinearity::relu: return std::numbers::sqrt2;
    case Nonlinearity::leaky_relu: return std::sqrt(2 / (1 + negative_slope * negative_slope));
    case Nonlinearity::linear:
    case Nonlinearity::sigmoid: break;
  }
  return 1;
}

Tensor xavier_uniform_(const Tensor& x, double gain) {
  return uniform_with_stddev(x, xavier_stddev("xavier_uniform_", x, gain));
}

Tensor xavier_normal_(const Tensor& x, double gain) {
  return normal_(x, 0, xavier_stddev("xavier_normal_", x, gain));
}

Tensor kaiming_uniform_(const Tensor& x, const KaimingOptions& options) {
  return uniform_with_stddev(x, kaiming_stddev("kaiming_uniform_", x, options));
}

Tensor kaiming_normal_(const Tensor& x, const KaimingOptions& options) {
  return normal_(x, 0, kaiming_stddev("kaiming_normal_", x, options));
}

}  // namespace gradus::nn::init
