// An experiment, its conditions and its outcome.

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <gradus/apps/experiments/airfoil_data.hpp>
#include <gradus/apps/support/descent.hpp>
#include <gradus/apps/support/table.hpp>

namespace gradus::apps {

/// What a run of the experiments may vary.
struct Conditions {
  std::uint64_t seed = 0;
  Airfoil airfoil;
};

struct Outcome {
  Table values;  ///< In full precision.
  Plot plot;
  std::string caption;
  std::string command{};  ///< The `gradus trace` that draws the same path.
  std::optional<Point> end{};
  std::optional<double> loss{};
  int64_t updates = 0;
  double seconds = 0;
};

struct Experiment {
  std::string name, settings;
  std::function<Outcome(const Conditions&)> run;
};

std::vector<Experiment> path_experiments();
std::vector<Experiment> average_experiments();
std::vector<Experiment> airfoil_experiments();

/// Columns of equal length as a table, with every digit kept.
Table table_of(std::vector<std::string> header, const std::vector<std::vector<double>>& columns);

std::vector<Experiment> all_experiments();

}  // namespace gradus::apps
