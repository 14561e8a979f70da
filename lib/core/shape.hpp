// Shapes, strides and the rules of broadcasting.
#pragma once

#include <gradus/lib/core/error.hpp>

#include <array>
#include <cstdint>
#include <iosfwd>
#include <span>
#include <string>
#include <vector>

namespace gradus {

using std::int64_t;

template <class T>
concept Index = std::integral<T> && !std::same_as<T, bool>;

/// Up to eight integers, held inline: sizes, strides or a list of dimensions.
class Shape {
 public:
  static constexpr int max_rank = 8;
  static constexpr int64_t max_elements = int64_t{1} << 56;
  using value_type = int64_t;
  using iterator = int64_t*;
  using const_iterator = const int64_t*;

  constexpr Shape() = default;
  template <Index... I>
  constexpr Shape(I... values) : values_{static_cast<int64_t>(values)...}, size_(sizeof...(I)) {}
  Shape(std::span<const int64_t> values) {
    for (const int64_t value : values) push_back(value);
  }
  Shape(const std::vector<int64_t>& values) : Shape(std::span(values)) {}

  [[nodiscard]] constexpr int64_t size() const { return size_; }
  [[nodiscard]] constexpr bool empty() const { return size_ == 0; }
  /// A negative index counts from the end, as in Python, and one out of range is an Error.
  constexpr int64_t& operator[](int64_t i) { return values_[checked(i)]; }
  constexpr int64_t operator[](int64_t i) const { return values_[checked(i)]; }
  int64_t& back() { return (*this)[-1]; }
  [[nodiscard]] int64_t back() const { return (*this)[-1]; }
  int64_t* begin() { return values_.data(); }
  int64_t* end() { return begin() + size_; }
  [[nodiscard]] const int64_t* begin() const { return values_.data(); }
  [[nodiscard]] const int64_t* end() const { return begin() + size_; }

  void push_back(int64_t value) {
    if (size_ == max_rank) fail("a tensor has at most ", max_rank, " dimensions");
    values_[size_++] = value;
  }
  /// To at most max_rank. New entries are for the caller to set.
  void resize(int64_t size) { size_ = size; }
  /// Copies with one entry more, one less, or one changed.
  [[nodiscard]] Shape inserted(int64_t at, int64_t value) const;
  [[nodiscard]] Shape erased(int64_t at) const;
  [[nodiscard]] Shape with(int64_t at, int64_t value) const;
  /// The entries from `start` up to `stop`.
  [[nodiscard]] Shape sub(int64_t start, int64_t stop) const;

  /// The product of the sizes. A negative size, or a product past max_elements, is an Error.
  [[nodiscard]] int64_t numel() const;

  friend bool operator==(const Shape& a, const Shape& b) {
    if (a.size_ != b.size_) return false;
    for (int64_t i = 0; i < a.size_; ++i) {
      if (a.values_[i] != b.values_[i]) return false;
    }
    return true;
  }

 private:
  [[nodiscard]] constexpr int64_t checked(int64_t i) const {
    const int64_t position = i < 0 ? i + size_ : i;
    if (static_cast<std::uint64_t>(position) >= static_cast<std::uint64_t>(size_)) fail_index(i);
    return position;
  }
  [[noreturn, gnu::cold]] void fail_index(int64_t i) const;

  std::array<int64_t, max_rank> values_{};
  int64_t size_ = 0;
};

using Strides = Shape;  ///< In elements. A tensor's are never negative.
using Dims = Shape;     ///< Negative entries count from the last dimension.

/// "[2, 3]"
std::string to_string(const Shape& shape);
std::ostream& operator<<(std::ostream& out, const Shape& shape);

Strides contiguous_strides(const Shape& shape);

/// NumPy's rule. Shapes that don't fit are an Error that names `op`.
Shape broadcast_shapes(const char* op, const Shape& a, const Shape& b);
bool broadcasts_to(const Shape& from, const Shape& to);

/// Turns a dimension in [-rank, rank) into one in [0, rank). As in PyTorch, a scalar takes 0 and -1.
int64_t wrap_dim(const char* op, int64_t dim, const Shape& shape);

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

}  // namespace gradus
