#pragma once

#include <gradus/lib/shape.hpp>
#include <gradus/lib/threads.hpp>

#include <algorithm>

namespace gradus {

/// Work is counted in cheap vectorized operations on one element, each about a tenth of a nanosecond. Less
/// than this doesn't pay for a parallel region.
inline constexpr int64_t parallel_work = 65536;

namespace detail {
void run_in_parallel(int64_t pieces, const void* body, void (*call)(const void*, int64_t));
}

/// Calls `body(piece)` for each piece; `work` is that of all of them. Each thread starts on its own
/// consecutive share, the same from call to call, and then helps the others. Ops called inside run on one
/// thread, and an exception reaches the caller. For the same bits at any thread count, let the shape alone
/// decide how a sum is cut into pieces.
template <class Body>
void parallel_for(int64_t pieces, int64_t work, const Body& body) {
  if (pieces > 1 && work >= parallel_work) {
    detail::run_in_parallel(pieces, &body,
                            [](const void* f, int64_t piece) { (*static_cast<const Body*>(f))(piece); });
  } else {
    for (int64_t piece = 0; piece < pieces; ++piece) body(piece);
  }
}

/// Cuts [0, count) into equal ranges that depend on the arguments alone, and calls `body(begin, end)`.
template <class Body>
void parallel_ranges(int64_t count, int64_t work_per_item, const Body& body) {
  const int64_t work = count * work_per_item;
  if (work < parallel_work) {
    if (count > 0) body(int64_t{0}, count);
    return;
  }
  const int64_t wanted = std::min({count, work / parallel_work * 2, int64_t{64}});
  const int64_t length =
      round_up(ceil_div(count, wanted), count >= 64 * wanted ? 16 : 1);  // whole cache lines
  parallel_for(ceil_div(count, length), work,
               [&](int64_t piece) { body(piece * length, std::min(count, (piece + 1) * length)); });
}

}  // namespace gradus
