// What a step would take on a machine with more cores, from the times of its pieces on one.
#pragma once

#include <gradus/lib/runtime/region.hpp>

#include <algorithm>
#include <functional>
#include <queue>
#include <span>
#include <string>
#include <tuple>
#include <vector>

namespace gradus::bench {

/// What it costs to start the threads on a region and to wait for them at its end.
inline constexpr double region_overhead_seconds = 2e-6;

/// The seconds of a region whose pieces take these times, when threads share them as the library's do.
inline double simulated_seconds(const detail::Region& region, std::span<const double> piece_seconds) {
  using Thread = std::tuple<double, int, int>;  // when it is free, its number, and the shares it has finished
  std::priority_queue<Thread, std::vector<Thread>, std::greater<>> threads;
  std::vector<int64_t> next_piece;
  for (int t = 0; t < region.threads; ++t) {
    threads.emplace(0, t, 0);
    next_piece.push_back(region.share_start(t));
  }
  double end = 0;
  while (!threads.empty()) {
    const auto [now, number, finished] = threads.top();
    threads.pop();
    end = now;
    const int share = (number + finished) % region.threads;
    if (next_piece[share] < region.share_start(share + 1)) {
      threads.emplace(now + piece_seconds[next_piece[share]++], number, finished);
    } else if (finished + 1 < region.threads && (finished > 0 || region.helps_after(now))) {
      threads.emplace(now, number, finished + 1);
    }
  }
  return end + region_overhead_seconds;
}

/// The return addresses on the way to a region, innermost first.
using CallStack = std::vector<void*>;

/// For each stack, its innermost functions that are not the runtime's, as "map_rows < add < Block::forward".
std::vector<std::string> describe(const std::vector<CallStack>& stacks, int depth);

}  // namespace gradus::bench
