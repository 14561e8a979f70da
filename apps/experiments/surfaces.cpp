// The bowl, the valley and Rosenbrock's function.

#include <gradus/apps/experiments/surfaces.hpp>

#include <gradus/autograd/autograd.hpp>

namespace gradus::apps {

Surface surface_named(const std::string& name) {
  const auto bowl = [](const Tensor& x1, const Tensor& x2) { return square(x1) + square(x2); };
  const auto valley = [](const Tensor& x1, const Tensor& x2) { return 0.1 * square(x1) + 2 * square(x2); };
  const auto rosenbrock = [](const Tensor& x1, const Tensor& x2) {
    return square(1 - x1) + 100 * square(x2 - square(x1));
  };
  if (name == "bowl") return {"Bowl: x₁² + x₂²", bowl, {-5, -2}, Point{0, 0}};
  if (name == "valley") return {"Valley: 0.1 x₁² + 2 x₂²", valley, {-5, -2}, Point{0, 0}};
  if (name == "rosenbrock")
    return {"Rosenbrock: (1 − x₁)² + 100 (x₂ − x₁²)²", rosenbrock, {-1.2, 1}, Point{1, 1}};
  fail("there is no surface '", name, "'");
}

}  // namespace gradus::apps
