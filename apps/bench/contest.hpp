#pragma once

#include <string>
#include <vector>

namespace gradus::bench {

struct System {
  std::string name;
  std::vector<std::string> command;  ///< The folder of tensors and the workload's name are added to it.
};

struct Timing {
  std::string system;
  double seconds = 0, best_seconds = 0;  ///< Of a step: the median and the least of the rounds.
  double memory = 0;       ///< Peak bytes: all of gradus's, and a peer's growth since it started.
  double allocations = 0;  ///< In a steady step, for gradus only; negative where they can't be counted.
};

struct ContestOptions {
  int rounds = 7;
  double round_seconds = 0.25;
};

/// Times one workload on the systems that can express it, in turns. The first system is gradus, which makes
/// the weights and the batches. A peer that fails, or gets other losses from them, is an Error.
std::vector<Timing> run_contest(const std::string& workload, const std::vector<System>& systems,
                                const std::string& folder, const ContestOptions& options);

}  // namespace gradus::bench
