// The forms of gradus and of its peers, and the workloads that each takes part in.
#pragma once

#include <gradus/apps/bench/contest.hpp>
#include <gradus/apps/bench/workloads.hpp>

#include <string>
#include <vector>

namespace gradus::bench {

/// Of every system but gradus in its default form.
std::vector<std::string> peer_names();

struct SystemOptions {
  std::vector<std::string> peers = peer_names();
  std::string environments = ".cache/peers";
  bool install = false;
};

/// gradus, then those of the chosen systems that can run here. Prints their versions, and who is left out.
std::vector<System> prepare_systems(const SystemOptions& options, const std::string& tensor_folder);

std::vector<System> systems_for(const WorkloadInfo& workload, std::vector<System> systems);

}  // namespace gradus::bench
