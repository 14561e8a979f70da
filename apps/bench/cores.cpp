// Simulates the workloads on 2 to 64 cores, and lists what caps their speed-up: make bench-cores.
#include <gradus/apps/bench/cores.hpp>

#include <gradus/apps/bench/workloads.hpp>
#include <gradus/apps/support/command_line.hpp>
#include <gradus/apps/support/table.hpp>

#include <execinfo.h>
#include <fmt/format.h>

#include <ctime>
#include <map>
#include <numeric>

namespace gradus::bench {
namespace {

struct CoresSettings {
  std::vector<std::string> workloads;
  std::vector<int> cores{2, 4, 8, 16, 32, 64};
  int caps_at = 16, caps = 12, depth = 3, rounds = 3;
};

/// A serial stretch and the region that ends it. A step's last one has a region with no pieces.
struct Stretch {
  double serial_seconds = 0;
  detail::Region region{};
  std::vector<double> piece_seconds{};
  CallStack stack{};

  [[nodiscard]] double region_cpu_seconds() const {
    return std::accumulate(piece_seconds.begin(), piece_seconds.end(), 0.0);
  }
  [[nodiscard]] double region_seconds() const {
    return piece_seconds.empty() ? 0 : simulated_seconds(region, piece_seconds);
  }
};
using Trace = std::vector<Stretch>;

double middle(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// Counts this thread's CPU time, so that other processes don't show, and leaves out the cost of counting.
class Stopwatch {
 public:
  Stopwatch() {
    std::vector<double> empty_laps(1001);
    for (double& seconds : empty_laps) seconds = lap();
    overhead_ = middle(empty_laps);
  }

  /// The seconds since the last call.
  double lap() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    const double now = static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
    return std::max(now - std::exchange(last_, now) - overhead_, 0.0);
  }

 private:
  double last_ = 0, overhead_ = 0;
};

Stopwatch stopwatch;
Trace current_trace;

void time_region(const detail::Region& region) {
  constexpr int most_frames = 24;
  Stretch stretch{stopwatch.lap(), region, std::vector<double>(region.pieces), CallStack(most_frames)};
  stretch.stack.resize(backtrace(stretch.stack.data(), most_frames));
  const ThreadLimit as_in_a_region(1);
  stopwatch.lap();
  for (int64_t piece = 0; piece < region.pieces; ++piece) {
    region.run(piece);
    stretch.piece_seconds[piece] = stopwatch.lap();
  }
  current_trace.push_back(std::move(stretch));
  stopwatch.lap();
}

Trace trace_step(Workload& workload, int cores) {
  set_num_threads(cores);
  detail::region_simulator = time_region;
  stopwatch.lap();
  workload.step(0);
  current_trace.push_back({stopwatch.lap()});
  detail::region_simulator = nullptr;
  return std::exchange(current_trace, {});
}

/// Each time's median over the steps that had the same regions as the last. A region waits for its slowest
/// piece, so in a single step every interrupt would count many times over.
Trace median_trace(std::vector<Trace> steps) {
  Trace result = steps.back();
  const auto pieces = [](const Stretch& stretch) { return stretch.region.pieces; };
  std::erase_if(steps,
                [&](const Trace& step) { return !std::ranges::equal(step, result, {}, pieces, pieces); });
  const auto median_of = [&](const auto& time_in) {
    std::vector<double> times(steps.size());
    std::ranges::transform(steps, times.begin(), time_in);
    return middle(times);
  };
  for (std::size_t i = 0; i < result.size(); ++i) {
    result[i].serial_seconds = median_of([&](const Trace& step) { return step[i].serial_seconds; });
    for (int64_t piece = 0; piece < result[i].region.pieces; ++piece)
      result[i].piece_seconds[piece] =
          median_of([&](const Trace& step) { return step[i].piece_seconds[piece]; });
  }
  return result;
}

/// The counts take turns, so that a machine whose speed drifts treats them alike.
std::map<int, Trace> trace_workload(const std::string& name, const CoresSettings& settings) {
  set_num_threads(1);
  const std::unique_ptr<Workload> workload = make_workload(name);
  std::map<int, std::vector<Trace>> steps{{1, {}}, {settings.caps_at, {}}};
  for (const int cores : settings.cores) steps[cores];
  for (const auto& [cores, traces] : steps) trace_step(*workload, cores);  // fills the pool
  for (int round = 0; round < settings.rounds; ++round) {
    for (auto& [cores, traces] : steps) traces.push_back(trace_step(*workload, cores));
  }
  std::map<int, Trace> medians;
  for (auto& [cores, traces] : steps) medians[cores] = median_trace(std::move(traces));
  return medians;
}

/// The regions, or the serial stretches, that have one description.
struct Cost {
  int64_t count = 0, fewest_pieces = INT64_MAX, most_pieces = 0;
  double cpu_seconds = 0, seconds = 0;

  void add(int64_t pieces, double more_cpu_seconds, double more_seconds) {
    ++count;
    fewest_pieces = std::min(fewest_pieces, pieces);
    most_pieces = std::max(most_pieces, pieces);
    cpu_seconds += more_cpu_seconds;
    seconds += more_seconds;
  }
};

Cost total_of(const Trace& trace) {
  Cost total;
  for (const Stretch& s : trace)
    total.add(s.region.pieces, s.serial_seconds + s.region_cpu_seconds(),
              s.serial_seconds + s.region_seconds());
  return total;
}

std::string milliseconds(double seconds) { return fmt::format("{:.3f}", seconds * 1e3); }

/// The places that lose most against a perfect division among the cores.
apps::Table caps_of(const Trace& trace, const CoresSettings& settings) {
  std::vector<CallStack> stacks(trace.size());
  std::ranges::transform(trace, stacks.begin(), &Stretch::stack);
  std::vector<std::string> names = describe(stacks, settings.depth);
  names.back() = "the step's end";

  std::map<std::string, Cost> costs;
  for (std::size_t i = 0; i < trace.size(); ++i) {
    const Stretch& s = trace[i];
    costs[join("serial, from [", i > 0 ? names[i - 1] : "the step's start", "] to [", names[i], "]")].add(
        1, s.serial_seconds, s.serial_seconds);
    if (s.region.pieces > 0) costs[names[i]].add(s.region.pieces, s.region_cpu_seconds(), s.region_seconds());
  }
  std::vector<std::pair<std::string, Cost>> worst(costs.begin(), costs.end());
  const auto lost = [&](const Cost& cost) { return cost.seconds - cost.cpu_seconds / settings.caps_at; };
  std::ranges::sort(worst, std::greater(), [&](const auto& entry) { return lost(entry.second); });
  worst.resize(std::min<std::size_t>(worst.size(), settings.caps));

  const double step_seconds = total_of(trace).seconds;
  apps::Table table{{"lost", "ms", "CPU ms", "times", "pieces", "where"}};
  for (const auto& [name, cost] : worst) {
    table.rows.push_back({fmt::format("{:.1f}%", 100 * lost(cost) / step_seconds), milliseconds(cost.seconds),
                          milliseconds(cost.cpu_seconds), join(cost.count),
                          cost.fewest_pieces == cost.most_pieces
                              ? join(cost.most_pieces)
                              : join(cost.fewest_pieces, "-", cost.most_pieces),
                          name});
  }
  return table;
}

void simulate(CoresSettings settings) {
  if (settings.workloads.empty()) {
    for (const WorkloadInfo& info : all_workloads()) {
      if (info.kind != WorkloadKind::inference) settings.workloads.push_back(info.name);
    }
  }
  apps::Table speed_ups{{"workload", "ms on 1 core"}};
  for (const int cores : settings.cores) speed_ups.header.push_back(join(cores, " cores"));

  for (const std::string& name : settings.workloads) {
    const std::map<int, Trace> traces = trace_workload(name, settings);
    const double alone = total_of(traces.at(1)).seconds;
    std::vector<std::string>& row = speed_ups.rows.emplace_back(std::vector{name, milliseconds(alone)});
    for (const int cores : settings.cores)
      row.push_back(fmt::format("{:.1f}x", alone / total_of(traces.at(cores)).seconds));
    if (settings.caps == 0) continue;

    const Trace& trace = traces.at(settings.caps_at);
    const Cost total = total_of(trace);
    double serial = 0;
    for (const Stretch& stretch : trace) serial += stretch.serial_seconds;
    fmt::print(
        "{} on {} simulated cores: {} ms, {:.1f}x; {:.0f}% serial, {} regions, {:.2f} times one core's CPU "
        "time\n",
        name, settings.caps_at, milliseconds(total.seconds), alone / total.seconds,
        100 * serial / total.seconds, total.count - 1, total.cpu_seconds / alone);
    fmt::print("{}\n", to_string(caps_of(trace, settings)));
    std::fflush(stdout);
  }
  fmt::print("Simulated speed-up over one core. It leaves out memory bandwidth, so it is an upper bound.\n{}",
             to_string(speed_ups));
}

}  // namespace
}  // namespace gradus::bench

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): run() catches what input can cause
  using namespace gradus;
  bench::CoresSettings settings;
  const auto app = apps::make_app(
      "Simulates more cores on one. It runs the pieces of each parallel region one after another, times "
      "each, and "
      "charges the region its longest thread plus 2 us, and the serial stretches in full. 'lost' is the part "
      "of "
      "the simulated step that a perfect division of that place's work would save.",
      "bench_cores resnet cnn --cores 16,64");
  app->add_option("WORKLOAD", settings.workloads, "Which to run; by default, all but inference")
      ->check(CLI::IsMember(bench::workload_names()));
  app->add_option("--cores", settings.cores, "The numbers of cores")
      ->delimiter(',')
      ->check(apps::between(2, 1024));
  app->add_option("--caps-at", settings.caps_at, "The number of cores for the list of caps")
      ->check(apps::between(2, 1024));
  app->add_option("--caps", settings.caps, "The length of that list")->check(apps::at_least(0));
  app->add_option("--depth", settings.depth, "The callers that name a place in it")->check(apps::at_least(1));
  app->add_option("--rounds", settings.rounds, "The steps whose median counts")->check(apps::at_least(1));
  return apps::run(*app, argc, argv, [&] { bench::simulate(settings); });
}
