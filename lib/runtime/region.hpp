// A parallel region, and the rule by which threads share its pieces.
#pragma once

#include <gradus/lib/core/shape.hpp>
#include <gradus/lib/kernels/tuning.hpp>

namespace gradus::detail {

struct Region {
  int64_t pieces, work;
  int threads;
  const void* body;
  void (*call)(const void*, int64_t);

  void run(int64_t piece) const { call(body, piece); }

  /// A thread's own share ends where the next one's starts. The caller, thread 0, always has a piece.
  [[nodiscard]] int64_t share_start(int thread) const { return ceil_div(pieces * thread, threads); }

  /// Whether a thread whose own share took that long goes on to what is left of the following threads'.
  [[nodiscard]] bool helps_after(double seconds) const {
    return pieces > threads && (work >= tuning::helping_work * threads || seconds > tuning::helping_seconds);
  }
};

/// While this is set, it gets the regions that would go to worker threads, and must run their pieces.
/// apps/bench/cores.cpp simulates larger machines through it.
using RegionSimulator = void (*)(const Region&);
extern constinit thread_local RegionSimulator region_simulator;

}  // namespace gradus::detail
