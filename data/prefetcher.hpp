// Makes batches 0 to `count` - 1 on worker threads, a few ahead of their use, and hands them out in order.
#pragma once

#include <gradus/data/dataset.hpp>
#include <gradus/lib/runtime/threads.hpp>

#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

namespace gradus::data {

class Prefetcher {
 public:
  Prefetcher(int workers, int64_t count, std::function<Batch(int64_t)> make)
      : make_(std::move(make)), count_(count), ring_(2 * static_cast<std::size_t>(workers)) {
    for (int i = 0; i < workers; ++i)
      workers_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  }

  /// Waits for the next batch, or throws what making it threw.
  Batch take() {
    std::unique_lock lock(mutex_);
    std::optional<Outcome>& slot = ring_[taken_ % std::ssize(ring_)];
    changed_.wait(lock, [&] { return slot.has_value(); });
    Outcome outcome = *std::exchange(slot, std::nullopt);
    ++taken_;
    changed_.notify_all();
    if (outcome.error) std::rethrow_exception(outcome.error);
    return std::move(outcome.batch);
  }

 private:
  struct Outcome {
    Batch batch;
    std::exception_ptr error;
  };

  void work(const std::stop_token& stop) {
    const ThreadLimit limit(1);
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, stop, [&] { return started_ < taken_ + std::ssize(ring_); });
      if (stop.stop_requested() || started_ == count_) return;
      const int64_t number = started_++;
      lock.unlock();
      Outcome outcome;
      try {
        outcome.batch = make_(number);
      } catch (...) {
        outcome.error = std::current_exception();
      }
      lock.lock();
      ring_[number % std::ssize(ring_)] = std::move(outcome);
      changed_.notify_all();
    }
  }

  std::function<Batch(int64_t)> make_;
  int64_t count_, started_ = 0, taken_ = 0;
  std::vector<std::optional<Outcome>> ring_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<std::jthread> workers_;  // Last, so that they end first.
};

}  // namespace gradus::data
