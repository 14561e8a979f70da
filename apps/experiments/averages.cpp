// Moving averages of a noisy parabola.

#include <fmt/format.h>

#include <cmath>

#include <gradus/apps/experiments/experiment.hpp>
#include <gradus/apps/support/text.hpp>
#include <gradus/lib/core/random.hpp>
#include <gradus/lib/runtime/system.hpp>
#include <gradus/optim/moving_average.hpp>

namespace gradus::apps {
namespace {

Outcome run_average(const optim::MovingAverageOptions& options, const char* lesson, std::uint64_t seed) {
  const double started = os::seconds();
  Generator generator(seed);
  optim::MovingAverage average(options);
  std::vector<double> xs, ys, averages;
  for (int x = -100; x < 100; ++x) {
    xs.push_back(x);
    ys.push_back(x * x + std::pow(10 + generator.normal(), 3.5));
    averages.push_back(average.update(ys.back()));
  }
  const double seconds = os::seconds() - started;
  return {.values = table_of({"x", "y", "average"}, {xs, ys, averages}),
          .plot = {.x = {"x"},
                   .y = {.label = "y", .min = 0},
                   .series = {{.label = "x² + noise", .x = xs, .y = ys, .style = Style::points, .color = -1},
                              {.label = "average", .x = xs, .y = averages, .color = 0}}},
          .caption = fmt::format("{} The first point is {}, and the average starts at {}.", lesson,
                                 rounded(ys.front()), rounded(averages.front())),
          .updates = std::ssize(xs),
          .seconds = seconds};
}

Experiment average_experiment(optim::MovingAverageOptions options, const char* lesson) {
  return {join("ema-", options.beta, options.bias_correction ? "-corrected" : ""),
          join("moving average, beta ", options.beta, options.bias_correction ? ", bias corrected" : ""),
          [=](const Conditions& conditions) { return run_average(options, lesson, conditions.seed); }};
}

}  // namespace

std::vector<Experiment> average_experiments() {
  return {average_experiment({.beta = 0.5}, "An average of about 2 points follows the noise."),
          average_experiment({.beta = 0.9}, "An average of about 10 points is smooth, and a little late."),
          average_experiment({.beta = 0.95},
                             "An average of about 20 points is smoother, later, and slow to rise from 0."),
          average_experiment({.beta = 0.95, .bias_correction = true},
                             "Dividing by 1 − βᵗ removes the slow start, and changes little later on.")};
}

}  // namespace gradus::apps
