// Runs parallel regions on OpenMP's threads, and cuts loops into ranges.
#include <gradus/lib/runtime/parallel.hpp>

#include <gradus/lib/runtime/cached.hpp>
#include <gradus/lib/runtime/pool.hpp>
#include <gradus/lib/runtime/region.hpp>
#include <gradus/lib/runtime/system.hpp>
#include <gradus/lib/runtime/threading_policy.hpp>

#include <omp.h>

#include <atomic>
#include <climits>
#include <cmath>
#include <cstdlib>
#include <exception>

namespace gradus {

constinit thread_local detail::RegionSimulator detail::region_simulator = nullptr;

namespace {

using detail::Region;

constexpr int most_threads = 1024;

enum class Adaptive : std::uint8_t { unset, on, off };

constinit std::atomic<int> chosen_threads = 0;  // 0 until set_num_threads()
constinit std::atomic<Adaptive> adaptive = Adaptive::unset;
constinit thread_local int thread_limit = INT_MAX;
constinit thread_local ThreadingPolicy policy;

int default_threads() {
  const int wanted = std::min(omp_get_max_threads(), most_threads);
  const char* stated = std::getenv("OMP_NUM_THREADS");
  if (stated != nullptr && *stated != '\0') return wanted;
  const double allowed = std::min<double>(os::allowed_cores().size(), std::ceil(os::cgroup_limits().cores));
  return static_cast<int>(std::clamp<double>(allowed, 1, wanted));
}

bool is_adaptive() {
  if (adaptive == Adaptive::unset) {
    const char* variable = std::getenv("GRADUS_ADAPTIVE_THREADING");
    const std::string_view value = variable != nullptr && *variable != '\0' ? variable : "1";
    if (value != "0" && value != "1") fail("GRADUS_ADAPTIVE_THREADING is '", value, "', but must be 0 or 1");
    set_adaptive_threading(value == "1");
  }
  return adaptive == Adaptive::on;
}

// The pieces of a region that no thread has started yet.
class Shares {
 public:
  explicit Shares(const Region& region) : region_(region), next_(region.threads) {
    for (int t = 0; has_counters() && t < region.threads; ++t) new (&next_[t]) Counter{region.share_start(t)};
  }

  // Runs what is left of a share, and returns how many pieces that was.
  int64_t finish(int share) const {
    const int64_t begin = region_.share_start(share), end = region_.share_start(share + 1);
    if (!has_counters()) {
      if (begin < end) region_.run(begin);
      return end - begin;
    }
    std::atomic<int64_t>& next = next_[share].value;
    int64_t done = 0;
    while (next.load(std::memory_order_relaxed) < end) {  // only a write takes the line from other cores
      const int64_t piece = next.fetch_add(1, std::memory_order_relaxed);
      if (piece >= end) break;
      region_.run(piece);
      ++done;
    }
    return done;
  }

 private:
  struct alignas(pool::alignment) Counter {
    std::atomic<int64_t> value;
  };

  // Nobody helps with a share of one piece, and a counter that two cores touch costs as much as a short one.
  [[nodiscard]] bool has_counters() const { return region_.pieces > region_.threads; }

  Region region_;
  pool::Scratch<Counter> next_;
};

// Returns the seconds that the caller would have needed alone, judging by its pace, or 0 if it ran nothing.
double run_on_team(const Region& region) {
  const Shares shares(region);
  const os::FloatMode callers_mode = os::float_mode();
  std::exception_ptr error;
  double seconds_alone = 0;

  // The whole team, however few the pieces: libgomp ends and restarts threads when the size changes.
#pragma omp parallel num_threads(region.threads)
  {
    const int me = omp_get_thread_num(), granted = omp_get_num_threads();
    const os::FloatMode own_mode = os::float_mode();
    os::set_float_mode(callers_mode);  // or a piece's bits would depend on the thread that runs it
    const double start = os::seconds();
    int64_t done = 0;
    try {
      for (int share = me; share < region.threads; share += granted) done += shares.finish(share);
      if (region.helps_after(os::seconds() - start)) {
        for (int t = 1; t < region.threads; ++t) done += shares.finish((me + t) % region.threads);
      }
    } catch (...) {
#pragma omp critical(gradus_error)
      error = std::current_exception();
    }
    if (me == 0 && done > 0) seconds_alone = (os::seconds() - start) * region.pieces / done;
    os::set_float_mode(own_mode);
  }

  if (error) std::rethrow_exception(error);
  return seconds_alone;
}

void run_alone(const Region& region) {
  const ThreadLimit alone(1);
  for (int64_t piece = 0; piece < region.pieces; ++piece) region.run(piece);
}

}  // namespace

void set_num_threads(int count) {
  if (count < 1 || count > most_threads)
    fail("set_num_threads: expected 1 to ", most_threads, ", got ", count);
  chosen_threads = count;
}

int get_num_threads() {
  // OpenMP would wait for ever for the workers that a fork left behind.
  if (os::lost_threads_in_fork()) return 1;
  const int chosen = chosen_threads;
  const int count = std::min(chosen > 0 ? chosen : cached([] { return default_threads(); }), thread_limit);
  return count > 1 && omp_in_parallel() == 0 ? count : 1;
}

void set_adaptive_threading(bool enabled) { adaptive = enabled ? Adaptive::on : Adaptive::off; }

ThreadLimit::ThreadLimit(int count) : previous_(thread_limit) {
  if (count < 1) fail("ThreadLimit: expected at least 1 thread, got ", count);
  thread_limit = std::min(count, previous_);
}

ThreadLimit::~ThreadLimit() { thread_limit = previous_; }

void detail::run_in_parallel(int64_t pieces, int64_t work, const void* body,
                             void (*call)(const void*, int64_t)) {
  const Region region{pieces, work, get_num_threads(), body, call};
  const bool adapts = is_adaptive();
  if (region.threads == 1 || (adapts && !policy.is_worth_sharing(work))) return run_alone(region);
  if (region_simulator != nullptr) return region_simulator(region);

  const double start = os::seconds();
  if (adapts && policy.is_paused(start)) return run_alone(region);
  const double seconds_alone = run_on_team(region), end = os::seconds();
  if (adapts && seconds_alone > 0) policy.record(seconds_alone - (end - start), end);
}

int64_t detail::threads_for(int64_t work) {
  return std::min<int64_t>(get_num_threads(), work / tuning::thread_work);
}

Ranges::Ranges(int64_t count, int64_t work_per_item, int64_t at_most)
    : count_(count), work_(count * work_per_item) {
  const int64_t wanted = work_ < parallel_work ? 1 : std::min(work_ / tuning::partial_sum_work, at_most);
  // A power of two shares out evenly among the usual numbers of threads.
  size_ = std::min<int64_t>(count, std::bit_floor<std::uint64_t>(std::max<int64_t>(wanted, 1)));
}

Ranges Ranges::for_threads(int64_t count, int64_t work_per_item) {
  Ranges ranges(count, work_per_item);
  const int64_t threads = threads_for(ranges.work_), each = ranges.work_ / threads / tuning::spare_range_work;
  ranges.size_ = std::min(count, threads * std::clamp<int64_t>(each, 1, tuning::ranges_per_thread));
  return ranges;
}

int64_t Ranges::start(int64_t range) const {
  if (range == 0 || range == size_) return range == 0 ? 0 : count_;
  const int64_t exact = count_ * range / size_;
  return count_ >= tuning::aligned_range_items * size_ ? exact - exact % tuning::range_alignment : exact;
}

}  // namespace gradus
