// Parallel loops and sums.
#pragma once

#include <gradus/lib/core/shape.hpp>
#include <gradus/lib/kernels/tuning.hpp>
#include <gradus/lib/runtime/threads.hpp>

#include <algorithm>
#include <array>
#include <bit>

namespace gradus {

using tuning::parallel_work;

namespace detail {
void run_in_parallel(int64_t pieces, int64_t work, const void* body, void (*call)(const void*, int64_t));
int64_t threads_for(int64_t work);
}  // namespace detail

/// Calls `body(piece)` for each piece; `work` is that of all of them. Each thread has its own consecutive
/// share, the same from call to call, and in a long region then helps the others. Ops called inside use
/// threads only if there is a single piece, and an exception reaches the caller. For the same bits at any
/// thread count, let the shape alone decide how a sum is cut into pieces.
template <class Body>
void parallel_for(int64_t pieces, int64_t work, const Body& body) {
  if (pieces > 1 && work >= parallel_work) {
    detail::run_in_parallel(pieces, work, &body,
                            [](const void* f, int64_t piece) { (*static_cast<const Body*>(f))(piece); });
  } else {
    for (int64_t piece = 0; piece < pieces; ++piece) body(piece);
  }
}

/// How many threads that much work can keep busy, for pieces whose sizes change no result.
inline int64_t threads_for(int64_t work) { return work < parallel_work ? 1 : detail::threads_for(work); }

/// [0, count) cut into nearly equal ranges.
class Ranges {
 public:
  static constexpr int64_t most = 256;

  /// Ranges that depend on the arguments alone, as partial sums must.
  Ranges(int64_t count, int64_t work_per_item, int64_t at_most = most);
  /// The same number of ranges for each thread, for work whose results don't depend on where it is cut.
  static Ranges for_threads(int64_t count, int64_t work_per_item);

  [[nodiscard]] int64_t size() const { return size_; }
  /// Where a range begins, and so where the one before it ends.
  [[nodiscard]] int64_t start(int64_t range) const;

  /// Calls `body(range, begin, end)` for each, in parallel.
  template <class Body>
  void run(const Body& body) const {
    parallel_for(size_, work_, [&](int64_t i) { body(i, start(i), start(i + 1)); });
  }

 private:
  int64_t count_, work_, size_;
};

/// Calls `body(begin, end)` on ranges that cover [0, count). They depend on the number of threads, so an
/// item's result must not depend on the range that it is in.
template <class Body>
void parallel_ranges(int64_t count, int64_t work_per_item, const Body& body) {
  if (count * work_per_item >= parallel_work) {
    Ranges::for_threads(count, work_per_item).run([&](int64_t, int64_t begin, int64_t end) {
      body(begin, end);
    });
  } else if (count > 0) {
    body(int64_t{0}, count);
  }
}

/// The sum of `part(begin, end)` over ranges that cover [0, count), with the same bits at any thread count.
template <class Part>
double parallel_sum(int64_t count, int64_t work_per_item, const Part& part) {
  if (count * work_per_item < parallel_work) return part(int64_t{0}, count);
  const Ranges ranges(count, work_per_item);
  std::array<double, Ranges::most> parts;
  ranges.run([&](int64_t i, int64_t begin, int64_t end) { parts[i] = part(begin, end); });
  double total = 0;
  for (int64_t i = 0; i < ranges.size(); ++i) total += parts[i];
  return total;
}

}  // namespace gradus
