#pragma once

#include <gradus/lib/core/shape.hpp>
#include <gradus/lib/runtime/threads.hpp>

#include <algorithm>
#include <bit>

namespace gradus {

/// Work is counted in cheap vectorized operations on one float, each at most a tenth of a nanosecond. Less
/// than this never pays for a parallel region, and a little more only right after a long one.
inline constexpr int64_t parallel_work = 65536;

namespace detail {
void run_in_parallel(int64_t pieces, int64_t work, const void* body, void (*call)(const void*, int64_t));
}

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
inline int64_t threads_for(int64_t work) {
  return work < parallel_work ? 1 : std::min<int64_t>(get_num_threads(), work * 2 / parallel_work);
}

/// [0, count) cut into nearly equal ranges that depend on the arguments alone.
class Ranges {
 public:
  static constexpr int64_t most = 64;

  Ranges(int64_t count, int64_t work_per_item, int64_t at_most = most)
      : count_(count), work_(count * work_per_item) {
    // A power of two shares out evenly among the usual numbers of threads.
    const int64_t wanted = std::clamp<int64_t>(work_ / parallel_work * 2, 1, at_most);
    size_ = std::min(count, static_cast<int64_t>(std::bit_floor(static_cast<std::uint64_t>(wanted))));
  }

  [[nodiscard]] int64_t size() const { return size_; }

  /// Calls `body(range, begin, end)` for each, in parallel.
  template <class Body>
  void run(const Body& body) const {
    parallel_for(size_, work_, [&](int64_t i) { body(i, start(i), start(i + 1)); });
  }

 private:
  [[nodiscard]] int64_t start(int64_t i) const {
    const int64_t exact = count_ * i / size_;
    return i < size_ && count_ >= 64 * size_ ? exact / 16 * 16 : exact;  // whole cache lines
  }

  int64_t count_, work_, size_;
};

/// Calls `body(begin, end)` on Ranges.
template <class Body>
void parallel_ranges(int64_t count, int64_t work_per_item, const Body& body) {
  if (count * work_per_item >= parallel_work) {
    Ranges(count, work_per_item).run([&](int64_t, int64_t begin, int64_t end) { body(begin, end); });
  } else if (count > 0) {
    body(int64_t{0}, count);
  }
}

/// The sum of `part(begin, end)` over Ranges, in their order.
template <class Part>
double parallel_sum(int64_t count, int64_t work_per_item, const Part& part) {
  if (count * work_per_item < parallel_work) return part(int64_t{0}, count);
  std::array<double, Ranges::most> parts{};
  Ranges(count, work_per_item).run([&](int64_t i, int64_t begin, int64_t end) {
    parts[i] = part(begin, end);
  });
  double total = 0;
  for (const double value : parts) total += value;
  return total;
}

}  // namespace gradus
