#pragma once

// Matchers for tensors and errors, and the fixtures that PyTorch made:
//
//   EXPECT_THAT(relu(x), is_close(expected));           // shape, type and values
//   EXPECT_THAT(x.grad(), has_values({0.5, 0.5}));      // values in row-major order
//   EXPECT_THAT(y, has_shape({2, 3}));
//   EXPECT_FAILS(matmul(a, b), "matmul", "[2, 3]");     // an Error whose text has every part

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <optional>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include <gradus/autograd/autograd.hpp>
#include <gradus/autograd/tensor_files.hpp>

namespace gradus::test {

/// Two numbers are close when |actual - expected| <= atol + rtol * |expected|. NaN is close to NaN.
struct Tolerance {
  double rtol = 0;
  double atol = 0;
};

inline constexpr Tolerance exactly{};

inline Tolerance default_tolerance(DType type) {
  if (type == DType::f32) return {.rtol = 1e-5, .atol = 1e-5};
  if (type == DType::f64) return {.rtol = 1e-10, .atol = 1e-10};
  return exactly;
}

inline bool within(double actual, double expected, Tolerance tolerance) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::isinf(expected)) return actual == expected;
  return std::abs(actual - expected) <= tolerance.atol + tolerance.rtol * std::abs(expected);
}

/// The first way in which `actual` differs from the values, or an empty string.
inline std::string difference(const Tensor& actual, const std::vector<double>& expected,
                              std::optional<Tolerance> tolerance = {}) {
  if (!actual.defined()) return "is undefined";
  const std::vector<double> values = actual.to_vector<double>();
  if (values.size() != expected.size()) return join("has ", values.size(), " values, not ", expected.size());
  const Tolerance allowed = tolerance.value_or(default_tolerance(actual.dtype()));
  for (std::size_t i = 0; i < values.size(); ++i)
    if (!within(values[i], expected[i], allowed))
      return join("has ", values[i], " at element ", i, ", not ", expected[i]);
  return {};
}

/// The first way in which `actual` differs from the tensor in shape, type or values, or an empty string.
inline std::string difference(const Tensor& actual, const Tensor& expected,
                              std::optional<Tolerance> tolerance = {}) {
  if (!actual.defined()) return "is undefined";
  if (actual.shape() != expected.shape())
    return join("has shape ", actual.shape(), ", not ", expected.shape());
  if (actual.dtype() != expected.dtype())
    return join("has type ", actual.dtype(), ", not ", expected.dtype());
  return difference(actual, expected.to_vector<double>(), tolerance);
}

template <class Expected>
struct CloseMatcher {
  using is_gtest_matcher = void;

  Expected expected;
  std::optional<Tolerance> tolerance;

  bool MatchAndExplain(const Tensor& actual, std::ostream* explanation) const {
    const std::string found = difference(actual, expected, tolerance);
    if (explanation != nullptr && !found.empty()) *explanation << "which " << found;
    return found.empty();
  }
  void DescribeTo(std::ostream* out) const { *out << "is close to " << testing::PrintToString(expected); }
  void DescribeNegationTo(std::ostream* out) const {
    *out << "differs from " << testing::PrintToString(expected);
  }
};

inline CloseMatcher<Tensor> is_close(const Tensor& expected, std::optional<Tolerance> tolerance = {}) {
  return {expected, tolerance};
}

inline CloseMatcher<Tensor> is_identical(const Tensor& expected) { return {expected, exactly}; }

inline CloseMatcher<std::vector<double>> has_values(std::vector<double> expected,
                                                    std::optional<Tolerance> tolerance = {}) {
  return {std::move(expected), tolerance};
}

inline auto has_shape(const std::vector<std::int64_t>& expected) {
  const auto sizes = [](const Tensor& x) {
    return std::vector<std::int64_t>(x.shape().begin(), x.shape().end());
  };
  return testing::ResultOf("shape", sizes, testing::Eq(expected));
}

/// Whether calling `action` throws an Error whose text contains all the `parts`.
template <class Action>
testing::AssertionResult fails_with(const Action& action, const std::vector<std::string>& parts = {}) {
  try {
    action();
  } catch (const Error& error) {
    const std::string text = error.what();
    for (const std::string& part : parts)
      if (text.find(part) == std::string::npos)
        return testing::AssertionFailure() << "the error \"" << text << "\" lacks \"" << part << '"';
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "no Error was thrown";
}

#define EXPECT_FAILS(expression, ...)                                                            \
  EXPECT_TRUE(::gradus::test::fails_with([&] { static_cast<void>(expression); }, {__VA_ARGS__})) \
      << #expression

/// The tensors and the metadata of tests/fixtures/NAME.safetensors.
inline auto fixture(const std::string& name) {
  return load_safetensors(GRADUS_SOURCE_DIR "/tests/fixtures/" + name + ".safetensors");
}

}  // namespace gradus::test
