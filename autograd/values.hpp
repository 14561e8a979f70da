// The elements of a temporary tensor, as a range that keeps them alive.
#pragma once

#include <gradus/lib/core/array.hpp>

#include <span>

namespace gradus {

template <Element T>
class OwnedValues {
 public:
  using value_type = T;
  using const_iterator = const T*;

  OwnedValues(Array owner, std::span<const T> values, bool has_other_owner)
      : owner_(std::move(owner)), values_(values), has_other_owner_(has_other_owner) {}

  [[nodiscard]] const T* data() const { return values_.data(); }
  [[nodiscard]] std::size_t size() const { return values_.size(); }
  [[nodiscard]] std::size_t size_bytes() const { return values_.size_bytes(); }
  [[nodiscard]] bool empty() const { return values_.empty(); }
  [[nodiscard]] const T* begin() const { return data(); }
  [[nodiscard]] const T* end() const { return data() + size(); }
  [[nodiscard]] const T& front() const { return values_.front(); }
  [[nodiscard]] const T& back() const { return values_.back(); }
  const T& operator[](std::size_t i) const { return values_[i]; }

  /// A span owns nothing, so the elements must have an owner that outlives the statement.
  operator std::span<const T>() && {
    if (!has_other_owner_) {
      fail(
          "values: a std::span of a temporary tensor would dangle; keep the tensor in a variable, or the "
          "result in an `auto` one");
    }
    return values_;
  }

 private:
  Array owner_;
  std::span<const T> values_;
  bool has_other_owner_;
};

}  // namespace gradus
