// A comparison of optimizers: its plan and its results.

#pragma once

#include <gradus/apps/command/compare/trial.hpp>

namespace gradus::apps::compare {

/// Each rate is run this often, and judged by its middle run.
inline constexpr int tuning_seeds = 3;

struct Plan {
  Budget budget{};
  int rates = 9, seeds = 5;
  std::uint64_t seed = 0;
  std::optional<double> target_loss{};
};

/// An optimizer, with its runs at each rate and its repeats at the best one.
struct Contestant {
  std::string label;
  std::vector<Trial> tuning{}, repeats{};  ///< No repeats if no rate worked.
  std::vector<Trial> by_rate{};            ///< The middle tuning run at each rate.

  /// The one of those with the lowest validation loss.
  [[nodiscard]] const Trial& chosen() const;
  /// `figure` of each repeat, in rising order; one infinity if there are no repeats.
  [[nodiscard]] std::vector<double> sorted(const std::function<double(const Trial&)>& figure) const;
  [[nodiscard]] double median(const std::function<double(const Trial&)>& figure) const;
};

struct Study {
  Plan plan;
  std::vector<Contestant> contestants;  ///< From the lowest median test loss to the highest.
  double target_loss = 0;
};

/// Tunes and repeats each of the optimizers, as many runs at a time as there are threads.
Study run_study(const Problem& problem, const std::vector<std::string>& specs, const Plan& plan);

/// The middle one of values in rising order.
double middle(std::span<const double> sorted);

}  // namespace gradus::apps::compare
