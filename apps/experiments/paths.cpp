// Paths on the bowl and in the valley.

#include <fmt/format.h>

#include <numeric>

#include <gradus/apps/experiments/experiment.hpp>
#include <gradus/apps/experiments/surfaces.hpp>
#include <gradus/apps/experiments/variants.hpp>
#include <gradus/apps/support/text.hpp>
#include <gradus/lib/runtime/system.hpp>

namespace gradus::apps {
namespace {

struct PathRun {
  const char *name, *surface, *optimizer;
  int steps;
  double noise;
  const char* lesson;
};

// clang-format off
constexpr PathRun path_runs[] = {
    {"gd-bowl-short", "bowl", "gd:lr=0.1", 10, 0,
     "Each step covers a fifth of the way that is left, straight across the contours."},
    {"gd-bowl-long", "bowl", "gd:lr=0.1", 20, 0,
     "Twice the steps at the same rate come nine times as close."},
    {"gd-bowl-fast", "bowl", "gd:lr=0.2", 20, 0,
     "Twice the rate does far more than twice the steps."},
    {"sgd-bowl", "bowl", "sgd:lr=0.2", 20, 0.3,
     "Noise stands for a gradient taken from one row. The path finds the minimum, then jitters around it."},
    {"minibatch-bowl", "bowl", "minibatch:lr=0.2", 20, 0.1,
     "A batch of nine rows has a third of the noise, and the path jitters a third as much."},
    {"valley-zigzag", "valley", "minibatch:lr=0.4", 20, 0.1,
     "The valley curves twenty times as sharply across as along: x₂ overshoots at each early step while x₁ creeps."},
    {"valley-diverge", "valley", "minibatch:lr=0.8", 20, 0.1,
     "At twice that rate each overshoot is 2.2 times the last, and the path soon leaves the plot."},
    {"valley-slow", "valley", "minibatch:lr=0.2", 20, 0.1,
     "A rate low enough to stop the zigzag is too low to travel the valley's floor."},
    {"momentum-valley", "valley", "momentum:lr=0.8,beta=0.9", 30, 0,
     "The rate that just diverged is stable with momentum: the swings cancel in the average, and the drift adds up."},
    {"adagrad-valley", "valley", "adagrad:lr=0.3,eps=1e-8,eps_inside_root=true", 50, 0,
     "Both coordinates set off at the same pace, with no zigzag, but the steps only ever shrink."},
    {"adagrad-valley-smoothed", "valley", "adagrad-smoothed:lr=0.3", 50, 0,
     "The tutorial's code, unlike its formula, feeds AdaGrad the 0.9 moving average of the gradient. That keeps the steps long for longer."},
    {"rmsprop-valley", "valley", "rmsprop:lr=0.3,alpha=0.9,eps=1e-8,eps_inside_root=true", 20, 0,
     "Old gradients fade, so at AdaGrad's rate it gets further in 20 steps than AdaGrad does in 50."},
    {"adadelta-valley", "valley", "adadelta:rho=0.9,eps=1e-8", 5000, 0,
     "It needs no rate, but its first steps are of the order of √ε and grow slowly."},
    {"adam-valley", "valley", "adam:lr=2,beta1=0.9,beta2=0.999,eps=1e-8,eps_inside_root=true", 30, 0,
     "The first step is 2 along both axes, whatever the slope. Momentum then carries it past the minimum and round."},
    {"adam-valley-compounded", "valley", "adam-compounded:lr=2", 30, 0,
     "The tutorial's code writes the corrected moments back into the state. The corrections multiply up, the steps collapse and the path stalls."},
    {"newton-valley", "valley", "newton", 1, 0,
     "The Hessian, from autograd, undoes the valley's shape: a quadratic takes one step."},
};
// clang-format on

std::string trace_command_for(const PathRun& run, std::uint64_t seed) {
  const std::string_view name = run.name;
  if (name.ends_with("-smoothed") || name.ends_with("-compounded")) return {};
  return fmt::format("gradus trace --surface {} --optimizer {} --steps {}", run.surface, run.optimizer,
                     run.steps) +
         (run.noise > 0 ? fmt::format(" --noise {} --seed {}", run.noise, seed) : "");
}

Outcome run_path(const PathRun& run, std::uint64_t seed) {
  add_tutorial_variants();
  const Surface surface = surface_named(run.surface);
  const double started = os::seconds();
  Path path = descend(surface, run.optimizer, {run.steps, run.noise, seed});
  const double seconds = os::seconds() - started;

  std::vector<double> steps(path.loss.size());
  std::iota(steps.begin(), steps.end(), 0);
  path.label.clear();
  const Point end{path.x1.back(), path.x2.back()};
  return {
      .values = table_of({"step", "x1", "x2", "loss"}, {steps, path.x1, path.x2, path.loss}),
      .plot = plot_paths(surface, {path}),
      .caption = fmt::format("{} After step {} it is at ({}, {}), where the loss is {}.", run.lesson,
                             path.steps(), rounded(end.x1), rounded(end.x2), rounded(path.loss.back(), 3)),
      .command = trace_command_for(run, seed),
      .end = end,
      .loss = path.loss.back(),
      .updates = path.steps(),
      .seconds = seconds};
}

}  // namespace

std::vector<Experiment> path_experiments() {
  std::vector<Experiment> experiments;
  for (const PathRun& run : path_runs) {
    experiments.push_back({run.name,
                           fmt::format("{}, steps {}", run.optimizer, run.steps) +
                               (run.noise > 0 ? join(", noise ", run.noise) : ""),
                           [&run](const Conditions& conditions) { return run_path(run, conditions.seed); }});
  }
  return experiments;
}

}  // namespace gradus::apps
