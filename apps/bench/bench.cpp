// Times every workload on gradus and on its peers, in one run.

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include <gradus/apps/bench/contest.hpp>
#include <gradus/apps/support/process.hpp>
#include <gradus/apps/support/support.hpp>

namespace gradus::bench {
namespace {

using apps::rounded;

struct Workload {
  std::string name;
  double flops;  ///< Of a step's matrix products.
};

/// A layer makes three products of this many multiply-adds, but the first needs no gradient for its input.
constexpr double training_flops(double first_layer, double other_layers) {
  return 4 * first_layer + 6 * other_layers;
}

std::vector<Workload> all_workloads() {
  constexpr double causal_attention = 64.0 * 128;  // For one token: two products with half the context.
  return {{"airfoil", 10 * training_flops(5, 0)},
          {"tiny_mlp", 32 * training_flops(5.0 * 64, 64.0 * 64 + 64)},
          {"mlp", 64 * training_flops(784.0 * 256, 256.0 * 128 + 128.0 * 10)},
          {"wide_mlp", 256 * training_flops(1024.0 * 2048, 2048.0 * 2048 + 2048.0 * 10)},
          {"cnn", 64 * training_flops(28.0 * 28 * 9 * 32, 14.0 * 14 * 9 * 32 * 64 + 3136.0 * 10)},
          {"gpt", 12 * 64 * training_flops(0, 4 * (12.0 * 128 * 128 + causal_attention) + 128.0 * 65)},
          {"lstm", 32 * training_flops(50.0 * 32 * 512, 50.0 * 128 * 512 + 128.0 * 10)},
          {"adam_10m", 0}};
}

struct Settings {
  std::vector<std::string> workloads;
  std::vector<std::string> peers{"pytorch", "torch.compile", "libtorch", "jax-jit", "jax-scan", "mlpack"};
  std::string environments = ".cache/peers", out = "out";
  bool install = false;
  ContestOptions contest;
};

/// gradus, then the peers that are installed.
std::vector<System> available_systems(const Settings& settings) {
  const std::filesystem::path self = std::filesystem::read_symlink("/proc/self/exe");
  std::vector<System> systems{{"gradus", {self.parent_path() / "bench_workloads", "--serve"}}};
  for (const std::string& peer : settings.peers) {
    if (peer == "none") continue;
    const auto script = [&](const char* action) {
      return std::vector<std::string>{GRADUS_PEER_SCRIPT, settings.environments, peer, action};
    };
    fmt::print("Preparing {}: ", peer);
    std::fflush(stdout);
    const apps::ProcessResult prepared =
        apps::Process(script(settings.install ? "install" : "prepare")).wait();
    if (prepared.status == 0) {
      fmt::print("{}", prepared.out);
      systems.push_back({peer, script("run")});
    } else if (prepared.status == 3) {
      fmt::print("left out, as it is not in {}; 'make bench ARGS=--install' gets it\n",
                 settings.environments);
    } else {
      fail("could not prepare ", peer, ":\n", prepared.err);
    }
  }
  return systems;
}

/// The best rate, in FLOP/s, at which any of the systems multiplies two square matrices.
double matrix_peak(const std::vector<System>& systems, const std::string& folder,
                   const ContestOptions& options) {
  double peak = 0;
  std::string holder;
  for (const int size : {768, 2048}) {
    for (const Timing& timing : run_contest(join("product_", size), systems, folder, options)) {
      if (const double rate = 2 * std::pow(size, 3) / timing.best_seconds; rate > peak) {
        peak = rate;
        holder = join(timing.system, ", size ", size);
      }
    }
  }
  fmt::print("\nMatrix peak: {:.0f} GFLOP/s ({})\n", peak / 1e9, holder);
  return peak;
}

struct Result {
  Workload workload;
  std::vector<Timing> timings;  ///< gradus's comes first.

  [[nodiscard]] const Timing* of(const std::string& system) const {
    const auto found = std::ranges::find(timings, system, &Timing::system);
    return found == timings.end() ? nullptr : &*found;
  }
  [[nodiscard]] const Timing* fastest_peer() const {
    return timings.size() < 2
               ? nullptr
               : &*std::ranges::min_element(timings.begin() + 1, timings.end(), {}, &Timing::seconds);
  }
  [[nodiscard]] double speedup_over(const Timing& peer) const { return peer.seconds / timings[0].seconds; }
  [[nodiscard]] std::string speedup_text(const Timing* peer) const {
    return peer != nullptr ? rounded(speedup_over(*peer), 3) + "x" : "";
  }
};

/// A row for each workload and a column for each system.
apps::Table by_system(const std::vector<Result>& results, const std::vector<System>& systems,
                      const char* corner, double Timing::* field, double scale) {
  apps::Table table{{corner}};
  for (const System& system : systems) table.header.push_back(system.name);
  for (const Result& result : results) {
    auto& row = table.rows.emplace_back(1, result.workload.name);
    for (const System& system : systems) {
      const Timing* timing = result.of(system.name);
      row.push_back(timing != nullptr ? rounded(timing->*field * scale, 3) : "");
    }
  }
  return table;
}

apps::Table verdicts(const std::vector<Result>& results, double peak) {
  apps::Table table{
      {"workload", "fastest peer", "over it", "over pytorch", "of the matrix peak", "allocations a step"}};
  for (const Result& result : results) {
    const Timing &gradus = result.timings[0], *rival = result.fastest_peer();
    const double share = result.workload.flops / gradus.seconds / peak;
    table.rows.push_back({result.workload.name, rival != nullptr ? rival->system : "",
                          result.speedup_text(rival), result.speedup_text(result.of("pytorch")),
                          share > 0 ? rounded(100 * share, 2) + "%" : "",
                          gradus.allocations < 0 ? "not counted" : rounded(gradus.allocations)});
  }
  return table;
}

apps::Plot chart(const std::vector<Result>& results) {
  apps::Plot plot{.title = "A training step: gradus against the fastest of its peers",
                  .x = {.label = "times as fast", .min = 0, .max = 2},
                  .y = {.min = 0.4, .max = static_cast<double>(results.size()) + 0.6},
                  .series = {{.style = apps::Style::bars}},
                  .width = 860};
  auto place = static_cast<double>(results.size());
  for (const Result& result : results) {
    plot.y.ticks.push_back({result.workload.name, place});
    if (const Timing* rival = result.fastest_peer()) {
      const double speedup = result.speedup_over(*rival);
      std::string note = result.speedup_text(rival) + " " + rival->system;
      if (const Timing* pytorch = result.of("pytorch"); pytorch != nullptr && pytorch != rival) {
        note += " (" + result.speedup_text(pytorch) + " pytorch)";
      }
      plot.series[0].x.push_back(speedup);
      plot.series[0].y.push_back(place);
      plot.notes.push_back({note, std::max(speedup, 1.0), place});
      plot.x.max = std::max(*plot.x.max, 1.5 * speedup);
    }
    --place;
  }
  plot.series.push_back(
      {.x = {1, 1}, .y = {*plot.y.min, *plot.y.max}, .style = apps::Style::dashed, .color = 1});
  return plot;
}

void run_benchmark(const Settings& settings) {
  const std::vector<System> systems = available_systems(settings);
  const std::string folder = settings.out + "/bench-tensors";
  const double peak = matrix_peak(systems, folder, {3, settings.contest.round_seconds});

  std::vector<Result> results;
  for (const Workload& workload : all_workloads()) {
    if (std::ranges::count(settings.workloads, workload.name) == 0) continue;
    const Result& result =
        results.emplace_back(Result{workload, run_contest(workload.name, systems, folder, settings.contest)});
    fmt::print("{}: {} us; {} peers agree on the loss\n", workload.name,
               rounded(1e6 * result.timings[0].seconds, 3), result.timings.size() - 1);
    std::fflush(stdout);
  }
  std::filesystem::remove_all(folder);

  const apps::Table times = by_system(results, systems, "us a step", &Timing::seconds, 1e6);
  const std::string text =
      fmt::format("{}\n{}\n{}(gradus's whole process; for a peer, the growth over its import)\n",
                  to_string(times), to_string(verdicts(results, peak)),
                  to_string(by_system(results, systems, "peak MB", &Timing::memory, 1e-6)));
  fmt::print("\n{}", text);
  apps::save_text(text, settings.out + "/bench.txt");
  apps::save_text(to_csv(times), settings.out + "/bench.csv");
  if (systems.size() > 1) apps::save_plot(chart(results), settings.out + "/bench.svg");
  fmt::print("\nWrote {}/bench.*\n", settings.out);
}

}  // namespace
}  // namespace gradus::bench

int main(int argc, char** argv) {
  gradus::bench::Settings settings;
  for (const auto& workload : gradus::bench::all_workloads()) settings.workloads.push_back(workload.name);
  if (const char* folder = std::getenv("GRADUS_PEERS")) settings.environments = folder;
  std::vector<std::string> peer_names = settings.peers;
  peer_names.emplace_back("none");

  gradus::apps::Program program("Times training steps on gradus and on its peers, in turns.");
  program.option("--workloads", settings.workloads, "Which to run", {.choices = settings.workloads})
      .option("--peers", settings.peers, "Whom to run against", {.choices = peer_names})
      .option("--install", settings.install,
              "Get missing peers from conda-forge (micromamba, mamba or conda)")
      .option("--environments", settings.environments,
              "The folder of their environments: torch, jax, mlpack; also $GRADUS_PEERS")
      .option("--rounds", settings.contest.rounds, "Turns for each system; the median counts", {.min = 1})
      .option("--seconds", settings.contest.round_seconds, "The length of a turn", {.min = 1e-3})
      .option("--out", settings.out, "The folder for the tables and the chart");
  return program.run(argc, argv, [&] { gradus::bench::run_benchmark(settings); });
}
