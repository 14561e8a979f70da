#include <gradus/lib/runtime/parallel.hpp>

#include <gradus/lib/runtime/pool.hpp>

#include <omp.h>

#include <atomic>
#include <climits>
#include <exception>
#include <utility>

namespace gradus {
namespace {

constexpr int most_threads = 1024;

std::atomic<int>& thread_count() {
  static std::atomic<int> count = std::min(omp_get_max_threads(), most_threads);
  return count;
}

constinit thread_local int thread_limit = INT_MAX;

// Whether a thread's next region should have company.
class Account {
 public:
  // A short region gains less than it costs to wake a thread and hand it the data. Soon after a long one,
  // though, the data lies with the threads already, and it is working alone that would move it.
  bool suits_threads(int64_t work) {
    short_regions_left_ = work >= long_work ? 32 : std::max(short_regions_left_ - 1, 0);
    return short_regions_left_ > 0;
  }

  // When another process takes a core, every region waits out its time slice. So the seconds that regions
  // gain are added up, and the thread works alone for a while after they have lost.
  [[nodiscard]] bool is_in_credit(double now) const { return now >= alone_until_; }
  void add(double gain, double now) {
    balance_ = std::min(balance_ + gain, 0.02);
    if (balance_ > -0.002) return;
    alone_until_ = now + std::min(-20 * balance_, 0.2);
    balance_ = 0;
  }

 private:
  static constexpr int64_t long_work = 3 * parallel_work;

  int short_regions_left_ = 0;
  double balance_ = 0.02, alone_until_ = 0;
};

constinit thread_local Account account;

// The pieces of one region, dealt into a consecutive share for each thread.
class Shares {
 public:
  Shares(int64_t pieces, int threads) : pieces_(pieces), threads_(threads), next_(threads) {
    for (int t = 0; pieces > threads && t < threads; ++t) new (&next_[t]) Counter{start(t)};
  }

  // Runs what is left of share `t`, and returns how many pieces that was.
  template <class Run>
  int64_t finish(int t, const Run& run) const {
    int64_t done = 0;
    for (int64_t piece = 0; (piece = next_[t].value.fetch_add(1, std::memory_order_relaxed)) < start(t + 1);
         ++done)
      run(piece);
    return done;
  }

 private:
  struct alignas(pool::alignment) Counter {
    std::atomic<int64_t> value;
  };

  [[nodiscard]] int64_t start(int t) const { return pieces_ * t / threads_; }

  int64_t pieces_;
  int threads_;
  pool::Scratch<Counter> next_;
};

}  // namespace

void set_num_threads(int count) {
  if (count < 1 || count > most_threads)
    fail("set_num_threads: expected 1 to ", most_threads, ", got ", count);
  thread_count() = count;
}

int get_num_threads() {
  return thread_limit == 1 || omp_in_parallel() != 0 ? 1 : std::min(thread_count().load(), thread_limit);
}

ThreadLimit::ThreadLimit(int count) : previous_(thread_limit) {
  if (count < 1) fail("ThreadLimit: expected at least 1 thread, got ", count);
  thread_limit = std::min(count, previous_);
}

ThreadLimit::~ThreadLimit() { thread_limit = previous_; }

void detail::run_in_parallel(int64_t pieces, int64_t work, const void* body,
                             void (*call)(const void*, int64_t)) {
  const int threads = static_cast<int>(std::min<int64_t>(get_num_threads(), pieces));
  const bool suits = threads > 1 && account.suits_threads(work);
  const double start = suits ? omp_get_wtime() : 0;
  if (!suits || !account.is_in_credit(start)) {
    const ThreadLimit alone(1);
    for (int64_t piece = 0; piece < pieces; ++piece) call(body, piece);
    return;
  }

  const Shares shares(pieces, threads);
  std::exception_ptr error;
  double time_alone = 0;  // as the caller's own pace suggests

#pragma omp parallel num_threads(threads)
  {
    const int me = omp_get_thread_num(), granted = omp_get_num_threads();
    const auto run = [=](int64_t piece) { call(body, piece); };
    const double begun = omp_get_wtime();
    int64_t done = 0;
    try {
      if (pieces == threads) {  // a counter that two cores touch would cost as much as a short piece
        for (int piece = me; piece < threads; piece += granted, ++done) run(piece);
      } else {
        done = shares.finish(me, run);
        // A piece that changes threads takes its data along, and back the next time: not worth a short wait.
        const bool helps = work >= 64 * parallel_work || omp_get_wtime() - begun > 60e-6 || granted < threads;
        for (int t = 1; helps && t < threads; ++t) done += shares.finish((me + t) % threads, run);
      }
    } catch (...) {
#pragma omp critical(gradus_error)
      error = std::current_exception();
    }
    if (me == 0 && done > 0) time_alone = (omp_get_wtime() - begun) * pieces / done;
  }

  const double end = omp_get_wtime();
  account.add(time_alone - (end - start), end);
  if (error) std::rethrow_exception(error);
}

}  // namespace gradus
