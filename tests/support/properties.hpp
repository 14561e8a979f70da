#pragma once

// Seeded RapidCheck properties, and generators of shapes and layouts for use inside them.

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <sstream>

#include <gradus/autograd/autograd.hpp>

namespace gradus::test {

/// Tries `property` on the same `cases` inputs in every run, and shrinks one that fails.
template <class Property>
void check_property(int cases, const Property& property) {
  rc::detail::TestParams parameters;
  parameters.seed = 1;
  parameters.maxSuccess = cases;
  const auto seeded = [&property] {
    manual_seed(*rc::gen::noShrink(rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint32_t>())));
    property();
  };
  const auto result = rc::detail::checkTestable(seeded, rc::detail::TestMetadata(), parameters);
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  EXPECT_TRUE(result.template is<rc::detail::SuccessResult>()) << report.str();
}

/// Both ends are included.
inline int64_t between(int64_t least, int64_t most) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1));
}

inline DType any_real_type() { return between(0, 1) == 0 ? DType::f32 : DType::f64; }

inline Shape any_shape(int64_t least_rank, int64_t most_rank, int64_t least_size, int64_t most_size) {
  Shape shape;
  for (int64_t rank = between(least_rank, most_rank); rank > 0; --rank)
    shape.push_back(between(least_size, most_size));
  return shape;
}

/// `shape` with some sizes set to 1.
inline Shape any_broadcast_source(Shape shape) {
  for (int64_t& size : shape) size = between(0, 2) == 0 ? 1 : size;
  return shape;
}

/// A copy of `x` whose dimensions may be in another order in memory, with gaps between the elements.
inline Tensor any_layout(const Tensor& x) {
  if (x.dim() == 0) return x;
  const int64_t a = between(0, x.dim() - 1), b = between(0, x.dim() - 1), gap = between(0, x.dim() - 1);
  const int64_t step = between(1, 2), start = between(0, 1);
  const Shape stored = x.transpose(a, b).shape();
  const Tensor room = zeros(stored.with(gap, stored[gap] * step + start), x.dtype());
  return room.slice(gap, start, INT64_MAX, step).transpose(a, b).copy_(x);
}

}  // namespace gradus::test
