// One run of one optimizer, at one rate and with one seed.

#pragma once

#include <gradus/gradus.hpp>

#include <cmath>

namespace gradus::apps::compare {

/// A table, split into rows to train on, rows to tune on, and rows that only the final figures see.
struct Problem {
  Problem(const train::TabularData& data, std::uint64_t seed);

  [[nodiscard]] bool is_classification() const { return preprocessing.task == train::Task::classification; }

  std::vector<std::vector<int64_t>> parts;
  train::Preprocessing preprocessing;
  data::TensorDataset training, validation, test;
};

/// What every run gets.
struct Budget {
  std::vector<int64_t> hidden{64, 64};
  int64_t steps = 2000, batch_size = 32;
};

struct CurvePoint {
  double passes;  ///< Over the training rows.
  int64_t step;
  double seconds, validation_loss;
};

/// One run of one optimizer at one rate.
struct Trial {
  optim::Spec spec;
  double lr;
  std::uint64_t seed;

  std::vector<CurvePoint> curve{};
  bool diverged = false;
  std::string error{};  ///< Why the optimizer refused the problem, if it did.
  /// With the weights that did best on the validation rows. Infinite if the run diverged or failed.
  double validation_loss = HUGE_VAL, test_loss = HUGE_VAL;
  double test_accuracy = 0;  ///< Of a classification.

  /// The results depend on the arguments and the first three fields alone, the seconds apart.
  void run(const Problem& problem, const Budget& budget);
  /// The first point of the curve at or below `loss`, if there is one.
  [[nodiscard]] const CurvePoint* reaches(double loss) const;
};

}  // namespace gradus::apps::compare
