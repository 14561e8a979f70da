// What the tests of kernels against naive loops share.
#pragma once

#include <gradus/tests/support/properties.hpp>
#include <gradus/tests/support/tensors.hpp>

namespace gradus::test {

/// For a running sum of `terms` products of standard normal numbers: its rounding errors are those of a total
/// near sqrt(terms), and add up like a random walk.
inline Tolerance sum_tolerance(DType type, int64_t terms) {
  return {.atol = (type == DType::f32 ? 0x1p-23 : 0x1p-51) * (100 + terms)};
}

template <class Element>
std::vector<double> tabulate(int64_t rows, int64_t cols, const Element& element) {
  std::vector<double> values(rows * cols);
  for (int64_t i = 0; i < rows * cols; ++i) values[i] = static_cast<double>(element(i / cols, i % cols));
  return values;
}

}  // namespace gradus::test
