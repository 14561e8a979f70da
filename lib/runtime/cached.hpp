// A value that is computed on first use, with no lock.
#pragma once

#include <atomic>

namespace gradus {

/// What the lambda `compute` returns, a pointer or a number other than zero, remembered from its first call.
/// Threads that race each compute it. A static variable would make them wait for one, and a child that was
/// forked just then would wait for ever.
template <class Compute>
[[gnu::always_inline]] inline auto cached(Compute compute) {
  using Value = decltype(compute());
  static constinit std::atomic<Value> remembered{};
  Value value = remembered.load(std::memory_order_acquire);
  if (value == Value{}) [[unlikely]] {
    value = compute();
    remembered.store(value, std::memory_order_release);
  }
  return value;
}

}  // namespace gradus
