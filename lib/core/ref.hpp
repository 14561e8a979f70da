// Intrusive reference counting, for storages, tensors and graph nodes.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#define GRADUS_ONE_THREAD (__libc_single_threaded != 0)
#else
#define GRADUS_ONE_THREAD false
#endif

namespace gradus {

/// The base of objects that count their own references. They start with one. Like std::shared_ptr, it uses no
/// locked instruction until the process has started a second thread.
class Counted {
 public:
  [[nodiscard]] bool unique() const { return count_.load(std::memory_order_acquire) == 1; }
  void retain() const { add(1); }
  /// True for the last reference. A sole owner races with nobody.
  [[nodiscard, gnu::always_inline]] bool release() const { return unique() || add(-1) == 1; }

 private:
  [[gnu::always_inline]] std::int32_t add(std::int32_t change) const {
    if (!GRADUS_ONE_THREAD) return count_.fetch_add(change, std::memory_order_acq_rel);
    const std::int32_t before = count_.load(std::memory_order_relaxed);
    count_.store(before + change, std::memory_order_relaxed);
    return before;
  }

  mutable std::atomic<std::int32_t> count_{1};
};

/// A shared pointer to a Counted, which `T::destroy` ends.
template <class T>
class Ref {
 public:
  constexpr Ref() = default;
  /// Takes over a new object's first reference.
  explicit Ref(T* object) : object_(object) {}
  Ref(const Ref& other) : object_(other.object_) {
    if (object_ != nullptr) object_->retain();
  }
  Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): the copy is made first
  Ref& operator=(const Ref& other) { return *this = Ref(other); }
  [[gnu::always_inline]] Ref& operator=(Ref&& other) noexcept {
    const Ref previous(std::exchange(object_, std::exchange(other.object_, nullptr)));
    return *this;
  }
  [[gnu::always_inline]] ~Ref() {
    if (object_ != nullptr && object_->release()) T::destroy(object_);
  }

  static Ref share(T* object) {
    object->retain();
    return Ref(object);
  }

  [[nodiscard]] T* get() const { return object_; }
  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  T* object_ = nullptr;
};

}  // namespace gradus
