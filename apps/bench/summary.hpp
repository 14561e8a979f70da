// The benchmark's tables and its chart.
#pragma once

#include <gradus/apps/bench/contest.hpp>
#include <gradus/apps/bench/workloads.hpp>
#include <gradus/apps/support/plot.hpp>
#include <gradus/apps/support/table.hpp>

#include <string>
#include <vector>

namespace gradus::bench {

struct Result {
  WorkloadInfo workload;
  Contest contest;
};

struct Summary {
  std::vector<System> systems;
  double matrix_peak = 0;  ///< FLOP/s, in f32.
  std::vector<Result> results{};

  /// gradus against its fastest peer and its target: a row for each workload that it ran in this arithmetic.
  [[nodiscard]] apps::Table comparison(Arithmetic arithmetic) const;
  /// Microseconds a step, with a row for each workload and a column for each system.
  [[nodiscard]] apps::Table times() const;
  /// All the tables, with their notes.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] apps::Plot chart() const;
};

}  // namespace gradus::bench
