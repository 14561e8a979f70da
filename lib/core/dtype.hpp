// The element types, dispatch on them, and plain numbers of any of them.
#pragma once

#include <gradus/lib/core/error.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace gradus {

enum class DType : std::uint8_t { f32, f64, i64, boolean };

template <class T>
concept Number = std::is_arithmetic_v<T>;

/// The four C++ types that arrays hold.
template <class T>
concept Element = std::same_as<T, float> || std::same_as<T, double> || std::same_as<T, std::int64_t> ||
                  std::same_as<T, bool>;

/// The DType that keeps every value of T.
template <Number T>
inline constexpr DType dtype_of = std::same_as<T, bool>    ? DType::boolean
                                  : std::integral<T>       ? DType::i64
                                  : std::same_as<T, float> ? DType::f32
                                                           : DType::f64;

/// Calls `f` with a zero of the element type: `with_type(dtype, [&]<class T>(T) { ... })`. These switches
/// have no default, so that the compiler lists what a new DType must extend.
template <class F>
constexpr decltype(auto) with_type(DType dtype, F&& f) {
  switch (dtype) {
    case DType::f32: return f(float{});
    case DType::f64: return f(double{});
    case DType::i64: return f(std::int64_t{});
    case DType::boolean: return f(bool{});
  }
  __builtin_unreachable();
}

constexpr bool is_real(DType dtype) {
  return with_type(dtype, []<class T>(T) { return std::floating_point<T>; });
}

constexpr std::int64_t size_of(DType dtype) {
  return with_type(dtype, []<class T>(T) { return std::int64_t{sizeof(T)}; });
}

constexpr std::string_view to_string(DType dtype) {
  switch (dtype) {
    case DType::f32: return "f32";
    case DType::f64: return "f64";
    case DType::i64: return "i64";
    case DType::boolean: return "boolean";
  }
  __builtin_unreachable();
}

/// with_type for code that only reals reach.
template <class F>
decltype(auto) with_real_type(DType dtype, F&& f) {
  switch (dtype) {
    case DType::f32: return f(float{});
    case DType::f64: return f(double{});
    case DType::i64:
    case DType::boolean: break;
  }
  fail("expected f32 or f64, got ", to_string(dtype));
}

/// A plain number that remembers whether it was a real, an integer or a boolean.
class Scalar {
 public:
  template <Number T>
  constexpr Scalar(T value) : real_(static_cast<double>(value)) {
    if constexpr (std::integral<T>) {
      integer_ = static_cast<std::int64_t>(value);
      dtype_ = dtype_of<T>;
    }
  }

  /// The type of a tensor made from this number alone: real literals are f32.
  [[nodiscard]] constexpr DType dtype() const { return dtype_; }

  template <Element T>
  [[nodiscard]] constexpr T as() const {
    return is_real(dtype_) ? convert<T>(real_) : static_cast<T>(integer_);
  }

  /// A static_cast that is defined for every value: a real that no i64 can hold gives the lowest one.
  template <class To, class From>
  static constexpr To convert(From value) {
    if constexpr (std::same_as<To, std::int64_t> && std::floating_point<From>) {
      if (!(value >= From{-0x1p63} && value < From{0x1p63})) return INT64_MIN;
    }
    return static_cast<To>(value);
  }

 private:
  double real_;
  std::int64_t integer_ = 0;
  DType dtype_ = DType::f32;
};

}  // namespace gradus
