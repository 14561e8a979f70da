// An exponential moving average of plain numbers.
#pragma once

#include <gradus/optim/options.hpp>

namespace gradus::optim {

struct MovingAverageOptions {
  double beta = 0.9;             ///< The average spans about 1 / (1 - beta) values.
  bool bias_correction = false;  ///< Divide by 1 - beta^t, which undoes the start at zero.
};

/// The exponential moving average of a stream of numbers: v = beta v + (1 - beta) x, from v = 0.
class MovingAverage {
 public:
  explicit MovingAverage(const MovingAverageOptions& options = {}) : options_(options) {
    fraction.check("MovingAverage", "beta", options.beta);
  }

  /// Takes in `x` and returns the new value().
  double update(double x) {
    average_ = options_.beta * average_ + (1 - options_.beta) * x;
    weight_ = options_.beta * weight_ + (1 - options_.beta);
    return value();
  }
  /// 0 before the first update.
  [[nodiscard]] double value() const {
    return options_.bias_correction && weight_ > 0 ? average_ / weight_ : average_;
  }

 private:
  MovingAverageOptions options_;
  double average_ = 0;
  double weight_ = 0;  // The same average of ones, which is 1 - beta^t.
};

}  // namespace gradus::optim
