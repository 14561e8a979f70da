// The modes of a thread: whether ops are recorded, and whether NaNs are looked for.
#pragma once

#include <utility>

namespace gradus {
class Profiler;
namespace autograd {
class Node;
}
namespace autograd::detail {

struct Modes {
  bool grad = true, anomaly = false;
  const Node* recorded_backward = nullptr;  ///< The op whose backward function runs under create_graph.
  Profiler* profiler = nullptr;
};
[[gnu::tls_model("initial-exec")]] extern constinit thread_local Modes modes;

/// Sets one of the calling thread's modes until the end of the scope.
template <class Value, Value Modes::* Mode>
class ModeGuard {
 public:
  [[nodiscard]] explicit ModeGuard(Value value = true) : previous_(std::exchange(modes.*Mode, value)) {}
  ModeGuard(const ModeGuard&) = delete;
  ModeGuard& operator=(const ModeGuard&) = delete;
  ~ModeGuard() { modes.*Mode = previous_; }

 private:
  Value previous_;
};

using RecordedBackward = ModeGuard<const Node*, &Modes::recorded_backward>;

}  // namespace autograd::detail

/// Whether this thread's ops are recorded. Inside a backward function it says whether the gradient is itself
/// going to be differentiated.
inline bool is_grad_enabled() { return autograd::detail::modes.grad; }

/// `GradMode guard(on);` switches recording on or off, on this thread, until the end of the scope.
using GradMode = autograd::detail::ModeGuard<bool, &autograd::detail::Modes::grad>;

struct NoGrad : GradMode {
  [[nodiscard]] NoGrad() : GradMode(false) {}
};

namespace autograd {

/// While one lives, the first op on this thread that yields a NaN, forward or backward, throws an Error that
/// names it.
using DetectAnomaly = detail::ModeGuard<bool, &detail::Modes::anomaly>;

}  // namespace autograd
}  // namespace gradus
