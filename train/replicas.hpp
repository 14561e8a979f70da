// What the training loop asks of data-parallel ranks, with no dependence on MPI.
#pragma once

#include <gradus/data/loader.hpp>
#include <gradus/optim/optimizer.hpp>
#include <gradus/train/score.hpp>

#include <bit>
#include <cstdlib>

namespace gradus::train {

/// Whether mpirun, or a launcher like it, started this process.
inline bool has_launcher() {
  return std::getenv("PMIX_RANK") != nullptr || std::getenv("PMI_RANK") != nullptr;
}

/// The processes that train copies of one model together. This class is a process on its own, and
/// distributed::DataParallel is one of several. All of them must make the same calls in the same order.
class Replicas {
 public:
  Replicas() = default;
  Replicas(const Replicas&) = delete;
  Replicas& operator=(const Replicas&) = delete;
  virtual ~Replicas() = default;

  [[nodiscard]] virtual int rank() const { return 0; }
  [[nodiscard]] virtual int size() const { return 1; }

  /// Gives the loader rank 0's position, and makes it yield this rank's share of each batch.
  virtual void shard(data::DataLoader& /*loader*/) {}

  /// Adds the gradient of an entire batch's loss to the parameters, and returns that loss. This rank has
  /// `rows` of the batch's `total_rows`; if it has any, `loss` is called for their loss.
  double backward(int64_t rows, int64_t total_rows, const optim::Closure& loss) {
    return scored_backward(rows, total_rows, loss).value();
  }
  /// The same, with the loss in a form that adds up over batches.
  virtual detail::Score scored_backward(int64_t rows, int64_t /*total_rows*/, const optim::Closure& loss) {
    ops::LossObserver observer;
    const Tensor value = loss();
    const auto score = detail::Score::of_batch(value, rows, observer);
    value.backward();
    return score;
  }

  /// The sum of the ranks' scores.
  detail::Score total(const detail::Score& own) {
    auto fields = std::bit_cast<detail::ScoreFields>(own);
    sum(fields);
    return std::bit_cast<detail::Score>(fields);
  }
  /// Replaces each number by its sum over the ranks.
  virtual void sum(std::span<double> /*values*/) {}
  /// Replaces the tensors by rank 0's.
  virtual void broadcast(StateDict& /*tensors*/) {}
  /// Gives the model rank 0's buffers, such as BatchNorm's running statistics.
  virtual void share_buffers() {}
};

}  // namespace gradus::train
