// The gradus side of wide.py. It reads programs from standard input and times the last step of each.

#include <gradus/apps/support/command_line.hpp>
#include <gradus/lib/runtime/system.hpp>
#include <gradus/tests/op_table/benchmark/tasks.hpp>
#include <gradus/tests/op_table/program.hpp>

#include <algorithm>
#include <iostream>

namespace {

using namespace gradus;
using namespace gradus::programs;

Action last_step_of(const Program& program) {
  const bool backward = program.name.ends_with("backward");
  const Step& step = program.steps.back();
  const auto found = op_table().find(step.name);
  if (found == op_table().end()) return make_task(step.name, step.arguments.at(0).dims, backward);

  Arguments arguments = step.bind(program.prepare());
  std::vector<Tensor> variables;
  for (Argument& argument : arguments) {
    if (!argument.x.defined() || !argument.x.requires_grad()) continue;
    argument.x = argument.x.detach().requires_grad_(backward);
    variables.push_back(argument.x);
  }
  const Op op = found->second;
  if (!backward) return [=] { op(arguments); };
  return [=, weights = rand_like(op(arguments))] {
    for (const Tensor& variable : variables) variable.set_grad({});
    op(arguments).backward(weights);
  };
}

double seconds_per_call(const Action& action, int64_t calls) {
  const double start = os::seconds();
  for (int64_t i = 0; i < calls; ++i) action();
  return (os::seconds() - start) / calls;
}

/// Prints the median time at each thread count, from rounds that alternate between them.
void print_times(const Action& action, const std::vector<int>& threads, int rounds, double round_seconds) {
  action();
  const auto calls = static_cast<int64_t>(round_seconds / seconds_per_call(action, 1)) + 1;
  std::vector<std::vector<double>> times(threads.size());
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t i = 0; i < threads.size(); ++i) {
      set_num_threads(threads[i]);
      if (threads.size() > 1) action();  // moves the data into these threads' caches
      times[i].push_back(seconds_per_call(action, calls));
    }
  }
  for (std::vector<double>& series : times) {
    std::sort(series.begin(), series.end());
    std::cout << series[rounds / 2] << ' ';
  }
  std::cout << '\n';
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): run() catches what input can cause
  std::vector<int> threads = {get_num_threads()};
  int rounds = 5;
  double round_seconds = 0.002;
  const auto app =
      apps::make_app("Prints the seconds that the last step of each program on standard input takes.");
  app->add_option("--threads", threads, "Thread counts to time")->delimiter(',')->check(apps::at_least(1));
  app->add_option("--rounds", rounds, "The median of this many is printed")->check(apps::at_least(1));
  app->add_option("--round-seconds", round_seconds, "The least length of a round")->check(apps::at_least(0));
  return apps::run(*app, argc, argv, [&] {
    for (const Program& program : read_programs(std::cin))
      print_times(last_step_of(program), threads, rounds, round_seconds);
  });
}
