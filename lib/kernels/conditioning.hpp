// Cheap tests of whether a plain formula has kept its accuracy. Where one fails, the op takes a slower path.
#pragma once

#include <gradus/lib/core/array.hpp>

#include <limits>

namespace gradus::kernel {

/// A probability this near to 0 or 1, or a slope this small, has lost six bits if it came from a subtraction.
inline constexpr double saturation = 0x1p-6;

/// Whether a positive number can be squared without overflow or underflow.
template <class T>
bool is_moderate(T x) {
  static_assert(std::same_as<T, float> || std::same_as<T, double>);
  constexpr T limit = std::same_as<T, float> ? 0x1p63 : 0x1p511;
  return x >= 1 / limit && x <= limit;
}

/// Whether the rounding error of a mean is small beside the deviations from it.
template <class T>
bool is_near_zero(T mean, T variance) {
  constexpr T most_deviations = 64;  // from zero to the mean, which costs six bits
  return mean * mean <= most_deviations * most_deviations * variance;
}

/// The tests for every element of contiguous real arrays.
bool all_finite(const Array& x);
bool all_moderate(const Array& x, double plus = 0);
/// Both is_moderate(variance) and is_near_zero(mean, variance).
bool all_well_conditioned(const Array& mean, const Array& variance);

}  // namespace gradus::kernel
