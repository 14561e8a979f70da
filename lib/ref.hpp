#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

namespace gradus {

/// The base of objects that count their own references. They start with one.
class Counted {
 public:
  [[nodiscard]] bool unique() const { return count_.load(std::memory_order_acquire) == 1; }
  void retain() const { count_.fetch_add(1, std::memory_order_relaxed); }
  /// True for the last reference. A sole owner races with nobody, which spares it the locked instruction.
  [[nodiscard]] bool release() const {
    return unique() || count_.fetch_sub(1, std::memory_order_acq_rel) == 1;
  }

 private:
  mutable std::atomic<std::uint32_t> count_{1};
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
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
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
