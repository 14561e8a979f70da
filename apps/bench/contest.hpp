// Times one workload on several systems, which take turns so that a drifting machine treats them alike.
#pragma once

#include <string>
#include <vector>

namespace gradus::bench {

enum class Family { gradus, pytorch, other };
/// Of the factors of products. A system is compared only with those of the same arithmetic.
enum class Arithmetic { f32, bfloat16 };

/// A framework in one of its forms.
struct System {
  std::string name;
  Family family = Family::other;
  Arithmetic arithmetic = Arithmetic::f32;
  std::vector<std::string> command{};  ///< The workload's name is added to it.
};

struct Timing {
  System system;
  double seconds = 0, best_seconds = 0;  ///< Of a step: the median and the least of the turns.
  double memory = 0;       ///< Peak bytes: all of gradus's, and a peer's growth since it started.
  double allocations = 0;  ///< In a steady step, for gradus only; negative where they can't be counted.
  int turns = 0;
};

struct ContestOptions {
  int rounds = 7;
  double turn_seconds = 0.15;
  double budget_seconds = 3;    ///< A system whose turns have taken so long gets no more.
  double startup_seconds = 90;  ///< For a peer to load, compile and give its losses.
  int check_steps = 16;         ///< Between the two losses that must agree.
};

struct Contest {
  std::vector<Timing> timings;    ///< In the systems' order.
  std::vector<std::string> late;  ///< The peers that did not start in time.
};

/// The first system is gradus, which makes the weights and the batches. A system that fails, or gets other
/// losses from them, is an Error. A peer that is far behind another gets no more turns.
Contest run_contest(const std::string& workload, const std::vector<System>& systems,
                    const ContestOptions& options);

}  // namespace gradus::bench
