// gradus trace: a race of optimizers on one surface.

#include <fmt/format.h>

#include <gradus/apps/command/subcommand.hpp>
#include <gradus/apps/experiments/surfaces.hpp>
#include <gradus/apps/support/command_line.hpp>
#include <gradus/apps/support/support.hpp>
#include <gradus/optim/catalogue.hpp>

namespace gradus::apps {
namespace {

std::vector<std::string> usual_rivals(const std::string& surface) {
  if (surface == "rosenbrock") return {"gd:lr=0.001", "adam:lr=0.3", "lbfgs:max_iter=2", "newton"};
  return {"gd:lr=0.4", "momentum:lr=0.8", "rmsprop:lr=0.3,alpha=0.9", "adam:lr=0.5"};
}

std::string trace_examples() {
  std::string text = "Optimizers:";
  for (const optim::Entry& entry : optim::catalogue()) text += " " + entry.name;
  return text +
         "\n\nExample: gradus trace --surface valley --optimizer adam:lr=2 --optimizer sgd:lr=0.4 --steps 30";
}

int trace_main(int argc, char** argv) {
  std::string surface_name = "valley", out = "out/trace.svg";
  std::vector<std::string> optimizers;
  std::vector<double> start;
  DescentOptions descent;

  const auto app = make_app("Draws the paths that optimizers take on a surface.", trace_examples());
  app->add_option("--surface", surface_name, "The function to descend")
      ->check(CLI::IsMember({"bowl", "valley", "rosenbrock"}));
  app->add_option("--optimizer", optimizers, join(optimizer_help, "; repeat it for a race"));
  app->add_option("--steps", descent.steps, "Updates for each optimizer")->check(between(1, 1e6));
  app->add_option("--start", start, "X1,X2 (default: -5,-2, and -1.2,1 on rosenbrock)")
      ->delimiter(',')
      ->check(between(-1e12, 1e12));
  app->add_option("--noise", descent.noise, "Standard deviation of Gaussian noise on the gradient")
      ->check(at_least(0));
  app->add_option("--seed", descent.seed, "Of that noise; every optimizer gets the same draws");
  app->add_option("--out", out, "The SVG file to write");

  return run(*app, argc, argv, [&] {
    Surface surface = surface_named(surface_name);
    if (start.size() == 2) {
      surface.start = {start[0], start[1]};
    } else if (!start.empty()) {
      fail("--start: expected two numbers, as in --start -5,-2, got ", start.size());
    }

    std::vector<Path> paths;
    Table table{{"optimizer", "steps", "x1", "x2", "loss", ""}};
    for (const std::string& optimizer : optimizers.empty() ? usual_rivals(surface_name) : optimizers) {
      const Path& path = paths.emplace_back(descend(surface, optimizer, descent));
      table.rows.push_back({optimizer, join(path.steps()), rounded(path.x1.back()), rounded(path.x2.back()),
                            rounded(path.loss.back()), path.diverges() ? "diverges" : ""});
    }
    Plot plot = plot_paths(surface, paths);
    plot.width = 900;
    plot.height = 560;
    save_plot(plot, out);
    say("{}\nWrote {}\n", to_string(table), out);
  });
}

const Subcommand trace_command("trace", "Race optimizers on a surface, on one plot", trace_main);

}  // namespace
}  // namespace gradus::apps
