// The benchmark's workloads on gradus, for any program that runs them (CMake target gradus_workloads).
#pragma once

#include <gradus/gradus.hpp>

#include <memory>
#include <span>
#include <string>
#include <vector>

namespace gradus::bench {

/// A model with its optimizer and its random batches.
class Workload {
 public:
  virtual ~Workload() = default;

  /// Takes one step on a batch below `batch_count` (protocol.hpp), and leaves the result unread.
  virtual Tensor step(int64_t batch) = 0;
  /// The number on which all systems must agree, from the result of a step.
  [[nodiscard]] virtual double loss(const Tensor& result) const { return result.item(); }
  /// The weights and the batches, under the names by which the peers know them.
  [[nodiscard]] virtual StateDict tensors() const = 0;
};

enum class WorkloadKind {
  architecture,  ///< A training step of a real architecture, with AdamW.
  small_model,   ///< A training step of a small model, with Adam, or that update alone.
  inference,     ///< A forward pass in eval mode, at batch 1.
  product,       ///< A square matrix product, for the machine's peak.
};

struct WorkloadInfo {
  std::string name;
  WorkloadKind kind;
  double flops;  ///< Of a step's matrix products and convolutions.
  std::unique_ptr<Workload> (*make)();
};

/// The real architectures come first.
std::span<const WorkloadInfo> all_workloads();
std::vector<std::string> workload_names();
const WorkloadInfo& find_workload(const std::string& name);

/// Seeds the default generator, so that every process gets the same weights and batches.
std::unique_ptr<Workload> make_workload(const std::string& name);

}  // namespace gradus::bench
