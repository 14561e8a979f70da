// DataParallel: one model, trained on a share of each batch by each MPI rank.
#pragma once

#include <gradus/nn/module.hpp>
#include <gradus/train/distributed/job.hpp>
#include <gradus/train/replicas.hpp>

namespace gradus::distributed {

struct DataParallelOptions {
  /// Gradients travel in buckets of about this size, each as soon as backward has filled it.
  int64_t bucket_bytes = int64_t{1} << 20;
};

/// Keeps the ranks' copies of a model equal. Give it to train::fit as `.replicas`, or call shard() and
/// backward() in a loop of your own. The model must outlive it.
class DataParallel final : public train::Replicas {
 public:
  /// Refuses models that differ between ranks. Every rank gets rank 0's weights, buffers and random state.
  explicit DataParallel(nn::Module& model, const DataParallelOptions& options = {});

  [[nodiscard]] int rank() const override { return distributed::rank(); }
  [[nodiscard]] int size() const override { return world_size(); }
  void shard(data::DataLoader& loader) override;
  /// What `loss` draws, as dropout does, differs by rank. A parameter that no rank used gets no gradient.
  train::detail::Score scored_backward(int64_t rows, int64_t total_rows, const optim::Closure& loss) override;
  void sum(std::span<double> values) override;
  void broadcast(StateDict& tensors) override;
  void share_buffers() override;

 private:
  Parameters parameters_, buffers_;
  DataParallelOptions options_;
};

}  // namespace gradus::distributed
