// A line search for the strong Wolfe conditions.
#pragma once

#include <gradus/autograd/tensor.hpp>

#include <algorithm>
#include <cmath>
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
/// steep; `probe` gives the point at a distance. If the limits end the search, it takes the lowest one seen.
class WolfeSearch {
 public:
  WolfeSearch(std::function<LinePoint(double)> probe, const LinePoint& start, const LineSearchLimits& limits)
      : probe_(std::move(probe)), start_(start), limits_(limits) {}

  /// Walks out from `distance` until a point will do, or until one lies between the last two.
  LinePoint run(double distance) {
    LinePoint previous = start_;
    do {
      LinePoint point = evaluate(distance);
      if (!decreases(point) || (previous.distance > 0 && point.loss >= previous.loss))
        return zoom(previous, point);
      if (is_flat(point)) return point;
      if (point.slope >= 0) return zoom(point, previous);
      distance = cubic_minimum(previous, point, distance + min_growth * (distance - previous.distance),
                               max_growth * distance);
      previous = std::move(point);
    } while (limits_.evaluations > 0);
    return previous;
  }

 private:
  static constexpr double sufficient_decrease = 1e-4, flat_slope = 0.9;  // Wolfe's c1 and c2.
  static constexpr double min_growth = 0.01, max_growth = 10;  // Of a trial distance, while bracketing.
  static constexpr double end_margin = 0.1;                    // Of an interval's length.

  /// Narrows the interval between `best` and `other`, which holds an acceptable point.
  LinePoint zoom(LinePoint best, LinePoint other) {
    bool stalled = false;
    while (limits_.evaluations > 0 && std::abs(other.distance - best.distance) >= limits_.resolution) {
      const auto [low, high] = std::minmax(best.distance, other.distance);
      double distance = cubic_minimum(best, other, low, high);
      // A trial near an end gains little. One is allowed; the next is moved further in.
      const double inner =
          std::clamp(distance, low + end_margin * (high - low), high - end_margin * (high - low));
      stalled = inner != distance && !stalled && distance > low && distance < high;
      if (!stalled) distance = inner;

      LinePoint point = evaluate(distance);
      if (!decreases(point) || point.loss >= best.loss) {
        other = std::move(point);
        continue;
      }
      if (is_flat(point)) return point;
      if (point.slope * (other.distance - best.distance) >= 0) other = best;
      best = std::move(point);
    }
    return best;
  }

  /// The minimum of the cubic that has the losses and slopes of `a` and `b`, kept within [low, high]; the
  /// middle of that range if there is none.
  static double cubic_minimum(const LinePoint& a, const LinePoint& b, double low, double high) {
    const double span = b.distance - a.distance;
    const double d1 = a.slope + b.slope - 3 * (b.loss - a.loss) / span;
    const double d2 = std::copysign(std::sqrt(d1 * d1 - a.slope * b.slope), span);
    const double minimum = b.distance - span * (b.slope + d2 - d1) / (b.slope - a.slope + 2 * d2);
    return std::isnan(minimum) ? (low + high) / 2 : std::clamp(minimum, low, high);
  }

  LinePoint evaluate(double distance) {
    --limits_.evaluations;
    return probe_(distance);
  }
  /// False for a loss that is NaN, so that the search backs away from it.
  [[nodiscard]] bool decreases(const LinePoint& point) const {
    return point.loss <= start_.loss + sufficient_decrease * point.distance * start_.slope;
  }
  [[nodiscard]] bool is_flat(const LinePoint& point) const {
    return std::abs(point.slope) <= -flat_slope * start_.slope;
  }

  std::function<LinePoint(double)> probe_;
  const LinePoint& start_;
  LineSearchLimits limits_;
};

}  // namespace gradus::optim
