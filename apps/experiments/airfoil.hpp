// The experiments that fit a linear model to the airfoil data.

#pragma once

#include <gradus/apps/experiments/airfoil_data.hpp>
#include <gradus/nn/layers/linear.hpp>

namespace gradus::apps {

struct AirfoilRun {
  std::string name;
  int epochs;
  int64_t batch_size;
  std::string optimizer;
  std::string lesson;
  bool broadcasts = false;  ///< Repeats the tutorial's mistake of comparing [n, 1] with [n].
};

std::vector<AirfoilRun> airfoil_runs();

struct LossCurve {
  std::vector<double> epochs, losses;  ///< Over all rows: at the start, and after every 100 samples.
  int64_t updates = 0;
  double seconds = 0;  ///< Of the updates alone.
};

/// Trains `model`, in its own type. With no seed for the order, the rows come as they stand.
LossCurve fit_airfoil(const AirfoilRun& run, const Airfoil& airfoil, nn::Linear& model,
                      std::optional<std::uint64_t> order_seed);

}  // namespace gradus::apps
