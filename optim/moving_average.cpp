// An exponential moving average of plain numbers.
#include <gradus/optim/moving_average.hpp>

#include <gradus/optim/options.hpp>

namespace gradus::optim {

MovingAverage::MovingAverage(const MovingAverageOptions& options) : options_(options) {
  fraction.check("MovingAverage", "beta", options.beta);
}

double MovingAverage::update(double x) {
  average_ = options_.beta * average_ + (1 - options_.beta) * x;
  weight_ = options_.beta * weight_ + (1 - options_.beta);
  return value();
}

double MovingAverage::value() const {
  return options_.bias_correction && weight_ > 0 ? average_ / weight_ : average_;
}

}  // namespace gradus::optim
