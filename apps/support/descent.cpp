// Runs an optimizer on a surface, and plots the paths.

#include <gradus/apps/support/descent.hpp>

#include <algorithm>
#include <cmath>

#include <gradus/autograd/autograd.hpp>
#include <gradus/optim/catalogue.hpp>

namespace gradus::apps {

bool Path::diverges() const {
  return !(loss.back() <= loss.front() + 9 * std::max(std::abs(loss.front()), 1.0));
}

Path descend(const Surface& surface, const std::string& optimizer, const DescentOptions& options) {
  const Tensor x = tensor({surface.start.x1, surface.start.x2}, DType::f64).requires_grad_();
  const auto stepper = optim::make(optimizer, {x});
  Generator generator(options.seed);

  Path path{optimizer};
  const auto record = [&] {
    const NoGrad guard;
    stepper->eval();
    path.x1.push_back(x[0].item());
    path.x2.push_back(x[1].item());
    path.loss.push_back(surface.height(x[0], x[1]).item());
    stepper->train();
  };
  for (record(); path.steps() < options.steps && std::isfinite(path.loss.back()); record()) {
    // Tilting the surface adds the noise to its gradient.
    const Tensor tilt = options.noise * randn({2}, generator, DType::f64);
    stepper->step([&] { return surface.height(x[0], x[1]) + sum(tilt * x); });
  }
  return path;
}

Plot plot_paths(const Surface& surface, const std::vector<Path>& paths) {
  const Point start = surface.start, minimum = surface.minimum.value_or(start);
  const double reach = std::max({std::abs(start.x1), std::abs(start.x2), 1.0});
  Point low = start, high = start;
  const auto include = [&](Point point) {
    low = {std::min(low.x1, point.x1), std::min(low.x2, point.x2)};
    high = {std::max(high.x1, point.x1), std::max(high.x2, point.x2)};
  };
  include(minimum);
  // A little of the far side.
  include({std::lerp(start.x1, minimum.x1, 1.25), std::lerp(start.x2, minimum.x2, 1.9)});

  Plot plot{.title = surface.name};
  for (const Path& path : paths) {
    for (std::size_t i = 0; i < path.loss.size(); ++i) {
      const bool is_near = std::hypot(path.x1[i] - start.x1, path.x2[i] - start.x2) < 2 * reach;
      if (is_near || !path.diverges()) include({path.x1[i], path.x2[i]});
    }
    const std::string label =
        path.diverges() && !path.label.empty() ? path.label + " (diverges)" : path.label;
    plot.series.push_back({label, path.x1, path.x2, Style::path});
  }
  if (surface.minimum)
    plot.series.push_back({.x = {minimum.x1}, .y = {minimum.x2}, .style = Style::cross, .color = -1});

  const auto axis = [&](const char* label, double from, double to) {
    const double margin = 0.1 * std::max(to - from, reach / 2);
    return Axis{.label = label, .min = from - margin, .max = to + margin};
  };
  plot.x = axis("x₁", low.x1, high.x1);
  plot.y = axis("x₂", low.x2, high.x2);
  plot.contours = [height = surface.height](double x1, double x2) {
    return height(tensor(x1, DType::f64), tensor(x2, DType::f64)).item();
  };
  return plot;
}

}  // namespace gradus::apps
