// Your own function and your own optimizer in, a plot out.

#include <iostream>

#include <gradus/apps/support/command_line.hpp>
#include <gradus/apps/support/descent.hpp>
#include <gradus/apps/support/support.hpp>
#include <gradus/gradus.hpp>

using namespace gradus;

/// Himmelblau's function has four minima, all 0. Autograd supplies its gradient.
Tensor himmelblau(const Tensor& x1, const Tensor& x2) {
  return square(square(x1) + x2 - 11) + square(x1 + square(x2) - 7);
}

struct StrideOptions {
  double lr = 0.5, shrink = 0.9;
  void members(optim::Visitor& visit) {
    visit("lr", lr, optim::non_negative);
    visit("shrink", shrink, optim::unit_interval);
  }
};

/// Strides downhill by a length that shrinks at each step, however steep the slope.
struct Stride : optim::Algorithm<StrideOptions> {
  using Algorithm::Algorithm;
  void update(const Tensor& x, const Tensor& grad, optim::State& state, const Options& options) override {
    const double length = options.lr * std::pow(options.shrink, state.step - 1);
    x -= length * grad / sqrt(sum(square(grad)) + 1e-12);
  }
};

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): run() catches what input can cause
  std::vector<std::string> optimizers{"stride", "gd:lr=0.01", "adam:lr=0.3"};
  std::string out = "out/my_surface.svg";
  int steps = 60;

  const auto app =
      apps::make_app("Races an optimizer of its own against built-in ones on Himmelblau's function.");
  app->add_option("--optimizer", optimizers, join(apps::optimizer_help, "; repeat it for a race"));
  app->add_option("--steps", steps, "Updates for each optimizer")->check(apps::between(1, 1e6));
  app->add_option("--out", out, "The SVG file to write");

  return apps::run(*app, argc, argv, [&] {
    optim::add_to_catalogue<Stride>("stride");
    const apps::Surface surface{.name = "Himmelblau's function", .height = himmelblau, .start = {0, -1}};

    std::vector<apps::Path> paths;
    for (const std::string& optimizer : optimizers) {
      paths.push_back(apps::descend(surface, optimizer, {.steps = steps}));
      std::cout << optimizer << " ends at a height of " << paths.back().loss.back() << '\n';
    }
    apps::save_plot(apps::plot_paths(surface, paths), out);
    std::cout << "Wrote " << out << '\n';
  });
}
