// An optimizer's path on a surface over the plane, and its plot.

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <gradus/apps/support/plot.hpp>
#include <gradus/optim/optimizer.hpp>

namespace gradus::apps {

struct Point {
  double x1 = 0, x2 = 0;
};

struct Surface {
  std::string name;
  std::function<Tensor(const Tensor& x1, const Tensor& x2)> height;  ///< Elementwise, in f64.
  Point start;
  std::optional<Point> minimum{};  ///< Marked on the plot.
};

struct DescentOptions {
  int steps = 30;
  double noise = 0;  ///< The standard deviation of what is added to each component of the gradient.
  std::uint64_t seed = 0;
};

/// From step 0, and up to the first loss that is not finite.
struct Path {
  std::string label;
  std::vector<double> x1{}, x2{}, loss{};

  [[nodiscard]] int steps() const { return static_cast<int>(loss.size()) - 1; }
  /// Whether it ends at NaN or over ten times as high as it began: a rise of more than 9 max(|start|, 1).
  [[nodiscard]] bool diverges() const;
};

/// `optimizer` is a spec such as "adam:lr=2"; optim::add_to_catalogue gives one's own a name.
Path descend(const Surface& surface, const std::string& optimizer, const DescentOptions& options = {});

/// The paths over the surface's contours. The view doesn't follow a path that diverges.
Plot plot_paths(const Surface& surface, const std::vector<Path>& paths);

}  // namespace gradus::apps
