// Times every workload on gradus and on its peers, in one run.

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <optional>

#include <gradus/apps/bench/protocol.hpp>
#include <gradus/apps/bench/summary.hpp>
#include <gradus/apps/bench/systems.hpp>
#include <gradus/apps/support/command_line.hpp>
#include <gradus/apps/support/support.hpp>
#include <gradus/lib/runtime/system.hpp>

namespace gradus::bench {
namespace {

/// A step of more FLOPs than this is too long for every system to take one on each batch before the timing.
constexpr double long_step_flops = 1e9;
constexpr int long_check_steps = 2;

std::vector<std::string> compared_workloads() {
  std::vector<std::string> names = workload_names();
  std::erase_if(names,
                [](const std::string& name) { return find_workload(name).kind == WorkloadKind::product; });
  return names;
}

struct Settings {
  std::vector<std::string> workloads = compared_workloads();
  SystemOptions systems;
  ContestOptions contest;
  std::optional<int> check_steps;
  std::optional<double> peak;  ///< GFLOP/s.
  std::string out = "out";
};

Contest contest_on(const WorkloadInfo& workload, const std::vector<System>& systems,
                   const Settings& settings) {
  ContestOptions options = settings.contest;
  options.check_steps =
      settings.check_steps.value_or(workload.flops > long_step_flops ? long_check_steps : batch_count);
  if (workload.kind == WorkloadKind::product) options.rounds = std::min(options.rounds, 3);
  return run_contest(workload.name, systems_for(workload, systems), options);
}

/// The best rate, in FLOP/s, at which any of the systems multiplies two square matrices.
double measure_matrix_peak(const std::vector<System>& systems, const Settings& settings) {
  double peak = 0;
  std::string holder;
  for (const WorkloadInfo& workload : all_workloads()) {
    if (workload.kind != WorkloadKind::product) continue;
    for (const Timing& timing : contest_on(workload, systems, settings).timings) {
      if (const double rate = workload.flops / timing.best_seconds; rate > peak) {
        peak = rate;
        holder = join(workload.name, " on ", timing.system.name);
      }
    }
  }
  fmt::print("\nThe matrix peak is that of {}.\n", holder);
  return peak;
}

void run_benchmark(const Settings& settings) {
  const std::string tensor_folder = settings.out + "/bench-tensors";
  Summary summary{prepare_systems(settings.systems, tensor_folder)};
  summary.matrix_peak = settings.peak ? 1e9 * *settings.peak : measure_matrix_peak(summary.systems, settings);

  std::string failures;
  for (const WorkloadInfo& workload : all_workloads()) {
    if (std::ranges::count(settings.workloads, workload.name) == 0) continue;
    const double started = os::seconds();
    try {
      const Contest contest = contest_on(workload, summary.systems, settings);
      summary.results.push_back({workload, contest});
      fmt::print("{}: {} systems agree on the loss ({:.0f} s)\n", workload.name, contest.timings.size(),
                 os::seconds() - started);
    } catch (const Error& error) {  // The other workloads are still worth their minutes.
      fmt::print("{}\n", error.what());
      failures += ' ' + workload.name;
    }
    std::fflush(stdout);
    apps::save_text(summary.text(), settings.out + "/bench.txt");
    apps::save_text(to_csv(summary.times()), settings.out + "/bench.csv");
  }
  std::filesystem::remove_all(tensor_folder);

  fmt::print("\n{}", summary.text());
  const auto is_peer = [](const System& system) { return system.family != Family::gradus; };
  if (std::ranges::any_of(summary.systems, is_peer))
    apps::save_plot(summary.chart(), settings.out + "/bench.svg");
  fmt::print("\nWrote {}/bench.*\n", settings.out);
  if (!failures.empty()) fail("these workloads failed:", failures);
}

}  // namespace
}  // namespace gradus::bench

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): run() catches what input can cause
  gradus::bench::Settings settings;
  if (const char* folder = std::getenv("GRADUS_PEERS")) settings.systems.environments = folder;
  std::vector<std::string> peer_choices = settings.systems.peers;
  peer_choices.emplace_back("none");

  const auto app =
      gradus::apps::make_app("Times training steps and inference on gradus and on its peers, in turns.");
  app->add_option("--workloads", settings.workloads, "Which to run")
      ->check(CLI::IsMember(settings.workloads));
  app->add_option("--peers", settings.systems.peers, "Whom to run against")
      ->check(CLI::IsMember(peer_choices));
  app->add_flag("--install", settings.systems.install,
                "Get missing peers from conda-forge (micromamba, mamba or conda)");
  app->add_option("--environments", settings.systems.environments,
                  "The folder of their environments and compiled code; also $GRADUS_PEERS");
  app->add_option("--rounds", settings.contest.rounds, "The most turns for a system; the median counts")
      ->check(gradus::apps::at_least(1));
  app->add_option("--seconds", settings.contest.turn_seconds, "The length of a turn")
      ->check(gradus::apps::at_least(1e-3));
  app->add_option("--budget", settings.contest.budget_seconds,
                  "Seconds of turns after which a system gets no more on a workload")
      ->check(gradus::apps::at_least(1e-3));
  app->add_option("--startup", settings.contest.startup_seconds,
                  "Seconds in which a peer must load and compile a workload, or be left out")
      ->check(gradus::apps::between(1e-3, 1e6));
  app->add_option("--check-steps", settings.check_steps,
                  "Steps after which the losses must still agree; by default 16, or 2 if they are long")
      ->check(gradus::apps::at_least(1));
  app->add_option("--peak", settings.peak, "The matrix peak in GFLOP/s, to skip measuring it")
      ->check(gradus::apps::at_least(1));
  app->add_option("--out", settings.out, "The folder for the tables and the chart");
  return gradus::apps::run(*app, argc, argv, [&] { gradus::bench::run_benchmark(settings); });
}
