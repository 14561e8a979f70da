// Decides whether the next parallel region uses worker threads.
#pragma once

#include <gradus/lib/kernels/tuning.hpp>

#include <algorithm>
#include <utility>

namespace gradus {

/// Each thread that calls ops has one. Results never depend on what it decides. Times are in seconds.
class ThreadingPolicy {
 public:
  /// A short region gains less than it costs to hand its data to the workers. Soon after a long one, though,
  /// the data is in their caches already, and it is working alone that would move it.
  bool is_worth_sharing(int64_t work) {
    regions_left_ =
        work >= tuning::long_region_work ? tuning::regions_after_long : std::max(regions_left_ - 1, 0);
    return regions_left_ > 0;
  }

  /// While another process holds a worker's core, every region waits out that process's time slice. So the
  /// time that regions gain over one thread is kept as credit, and when losses have used it up, the workers
  /// are left out for a pause. Pauses double until the credit has been earned back.
  [[nodiscard]] bool is_paused(double now) const { return now < paused_until_; }

  /// Takes note of a region that ended at `now`, `gain` sooner than it would have on one thread.
  void record(double gain, double now) {
    // Workers fall asleep in a pause. If waking them counted as a loss, each pause could cause the next.
    if (std::exchange(workers_slept_, false)) return;
    credit_ = std::min(credit_ + gain, tuning::most_credit);
    if (credit_ == tuning::most_credit) next_pause_ = tuning::shortest_pause;
    if (credit_ >= 0) return;
    paused_until_ = now + next_pause_;
    next_pause_ = std::min(2 * next_pause_, tuning::longest_pause);
    credit_ = tuning::retry_credit;
    workers_slept_ = true;
  }

 private:
  int regions_left_ = 0;
  bool workers_slept_ = false;
  double credit_ = tuning::most_credit, next_pause_ = tuning::shortest_pause, paused_until_ = 0;
};

}  // namespace gradus
