// A line search for the strong Wolfe conditions.
#pragma once

#include <gradus/autograd/tensor.hpp>

#include <functional>

namespace gradus::optim {

/// The loss at a distance along a line, its slope there and its full gradient.
struct LinePoint {
  double distance = 0, loss = 0, slope = 0;
  Tensor gradient{};
};

struct LineSearchLimits {
  int64_t evaluations = 25;
  double resolution = 0;  ///< Distances closer than this are the same.
};

/// Looks for a point whose loss is sufficiently below that of `start` and whose slope is at most 0.9 times as
/// steep, beginning at `distance`. If the limits end the search, the result is the lowest point seen.
LinePoint strong_wolfe(const std::function<LinePoint(double distance)>& probe, const LinePoint& start,
                       double distance, const LineSearchLimits& limits);

}  // namespace gradus::optim
