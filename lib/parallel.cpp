#include <gradus/lib/parallel.hpp>

#include <gradus/lib/pool.hpp>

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

// When another process takes a core, every region waits out its time slice. So a thread keeps account of the
// seconds that its regions gain, and works alone for a while after they have lost.
class Account {
 public:
  [[nodiscard]] bool favours_threads(double now) const { return now >= alone_until_; }

  void add(double gain, double now) {
    balance_ = std::min(balance_ + gain, 0.02);
    if (balance_ > -0.002) return;
    alone_until_ = now + std::min(-20 * balance_, 0.2);
    balance_ = 0;
  }

 private:
  double balance_ = 0.02, alone_until_ = 0;
};

constinit thread_local Account account;

struct alignas(pool::alignment) Share {
  std::atomic<int64_t> next;
  int64_t end;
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

void detail::run_in_parallel(int64_t pieces, const void* body, void (*call)(const void*, int64_t)) {
  const int threads = static_cast<int>(std::min<int64_t>(get_num_threads(), pieces));
  const double start = threads > 1 ? omp_get_wtime() : 0;
  if (threads == 1 || !account.favours_threads(start)) {
    const ThreadLimit alone(1);
    for (int64_t piece = 0; piece < pieces; ++piece) call(body, piece);
    return;
  }

  const pool::Scratch<Share> shares(threads);
  for (int t = 0; t < threads; ++t) new (&shares[t]) Share{pieces * t / threads, pieces * (t + 1) / threads};
  std::exception_ptr error;
  double time_alone = 0;  // as the caller's own pace suggests

#pragma omp parallel num_threads(threads)
  {
    const int me = omp_get_thread_num();
    const double begun = me == 0 ? omp_get_wtime() : 0;
    int64_t done = 0;
    try {
      for (int t = 0; t < threads; ++t) {
        Share& share = shares[(me + t) % threads];
        for (int64_t piece = 0; (piece = share.next.fetch_add(1, std::memory_order_relaxed)) < share.end;
             ++done) {
          call(body, piece);
        }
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
