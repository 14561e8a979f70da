// DataLoader, which cuts a data set into batches.
#pragma once

#include <gradus/data/dataset.hpp>

#include <optional>

namespace gradus::data {

struct DataLoaderOptions {
  int64_t batch_size = 1;  ///< Of all ranks together, in a sharded loader.
  bool shuffle = false;
  int num_workers = 0;  ///< Threads that fetch batches ahead. The batches are the same at any number.
  bool drop_last = false;
  /// Decides the order and what the samples draw. By default it follows from manual_seed().
  std::optional<std::uint64_t> seed{};
};

/// All that decides a loader's next batches. It holds for any number of workers and ranks.
struct LoaderPosition {
  std::uint64_t seed = 0;
  int64_t epoch = 0;   ///< Counts from 0, and goes up when a loop over the loader ends.
  int64_t sample = 0;  ///< How many of the epoch's samples were handed out, by all ranks together.
  bool operator==(const LoaderPosition&) const = default;
};

/// Each loop over it is one epoch: `for (auto [inputs, targets] : loader)`.
class DataLoader {
 public:
  class Iterator;
  struct End {};

  explicit DataLoader(AnyDataset dataset, const DataLoaderOptions& options = {});
  DataLoader(DataLoader&&) noexcept;
  DataLoader& operator=(DataLoader&&) noexcept;
  ~DataLoader();

  /// Starts an epoch, or goes on from the position that was just restored.
  Iterator begin();
  [[nodiscard]] End end() const { return {}; }
  /// For loops that count steps: the next batch, of the next epoch when this one is over.
  Batch next();

  /// The number of batches in an epoch.
  [[nodiscard]] int64_t size() const { return batches_from(0); }
  /// Those of them that are left after that many samples.
  [[nodiscard]] int64_t batches_from(int64_t sample) const;
  [[nodiscard]] const Dataset& dataset() const { return *dataset_.operator->(); }
  [[nodiscard]] const DataLoaderOptions& options() const { return options_; }

  /// Inside a loop, the batch in hand counts as handed out.
  [[nodiscard]] LoaderPosition position() const { return position_; }
  void set_position(const LoaderPosition& position);

  /// Another loader of the same data, options and seed, at the start of epoch 0 and not sharded.
  [[nodiscard]] DataLoader restarted() const { return restarted(options_); }
  /// The same with other options, but for the seed.
  [[nodiscard]] DataLoader restarted(DataLoaderOptions options) const;

  /// Ends any fetching ahead until the next batch is asked for, so that this thread may read the data set.
  void stop_workers() const;

  /// Makes this loader yield only its rank's share of each batch. All ranks, which need the same position,
  /// get the same number of batches. Shares differ by at most one sample, and may be empty.
  void shard(int rank, int world_size);
  /// The samples that all ranks together got in the latest batch.
  [[nodiscard]] int64_t global_batch_size() const { return global_batch_size_; }
  /// This rank's share of them.
  [[nodiscard]] int64_t local_batch_size() const {
    return (global_batch_size_ + world_size_ - 1 - rank_) / world_size_;
  }

 private:
  struct Epoch;

  void finish_epoch();
  /// False, with the position moved on to the next epoch, when this one has no batch left.
  bool advance(Batch& batch);

  AnyDataset dataset_;
  DataLoaderOptions options_;
  LoaderPosition position_;
  int rank_ = 0, world_size_ = 1;
  int64_t global_batch_size_ = 0;
  bool restored_ = false;
  std::uint64_t loops_ = 0;
  mutable std::unique_ptr<Epoch> epoch_;
};

class DataLoader::Iterator {
 public:
  using value_type = Batch;
  using difference_type = std::ptrdiff_t;

  const Batch& operator*() const { return batch_; }
  const Batch* operator->() const { return &batch_; }
  Iterator& operator++();
  void operator++(int) { ++*this; }
  bool operator==(End /*end*/) const { return done_; }

 private:
  friend DataLoader;
  explicit Iterator(DataLoader& loader) : loader_(&loader), loop_(++loader.loops_) { ++*this; }

  DataLoader* loader_;
  std::uint64_t loop_;
  Batch batch_;
  bool done_ = false;
};

}  // namespace gradus::data
