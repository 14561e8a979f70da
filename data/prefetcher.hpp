// Makes batches 0 to `count` - 1 on worker threads, a few ahead of their use, and hands them out in order.
#pragma once

#include <gradus/data/dataset.hpp>

#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>

namespace gradus::data {

class Prefetcher {
 public:
  Prefetcher(int workers, int64_t count, std::function<Batch(int64_t)> make);

  /// Waits for the next batch, or throws what making it threw.
  Batch take();

 private:
  struct Outcome {
    Batch batch;
    std::exception_ptr error;
  };

  void work(const std::stop_token& stop);

  std::function<Batch(int64_t)> make_;
  int64_t count_, started_ = 0, taken_ = 0;
  std::vector<std::optional<Outcome>> ring_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<std::jthread> workers_;  // Last, so that they end first.
};

}  // namespace gradus::data
