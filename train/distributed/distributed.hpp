// Data-parallel training over MPI. Link the CMake target gradus::distributed to use it.
#pragma once

#include <gradus/nn/module.hpp>
#include <gradus/train/replicas.hpp>

namespace gradus::distributed {

/// Runs `body` as one rank of the job that mpirun started. The ranks on a machine share out its cores, only
/// rank 0's standard output is kept, and an exception on any rank ends the entire job with its message.
/// Without mpirun it just calls `body`, as the only rank. A program has one such call.
void run(const std::function<void()>& body);

/// This process's number, from 0, and how many there are. Outside run() they are 0 and 1.
int rank();
int world_size();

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
