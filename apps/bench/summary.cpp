// Compares gradus with its fastest peer and its target, and lays the results out.

#include <gradus/apps/bench/summary.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include <gradus/apps/bench/targets.hpp>
#include <gradus/apps/support/text.hpp>

namespace gradus::bench {
namespace {

using apps::rounded;

std::string megabytes(const Timing* timing) {
  return timing != nullptr ? rounded(timing->memory / 1e6, 3) : "";
}
std::string percent(double share) { return share > 0 ? fmt::format("{:.0f}%", 100 * share) : ""; }

/// The systems that matter on one workload, in one arithmetic. Each is null if there is none.
struct Standing {
  Standing(const Result& result, Arithmetic arithmetic) : flops(result.workload.flops) {
    for (const Timing& timing : result.contest.timings) {
      if (timing.system.arithmetic != arithmetic) continue;
      if (timing.system.family == Family::gradus) {
        if (gradus == nullptr) gradus = &timing;  // Its default form, and not its best.
        continue;
      }
      if (fastest_peer == nullptr || timing.seconds < fastest_peer->seconds) fastest_peer = &timing;
      const bool is_smaller = smallest_pytorch == nullptr || timing.memory < smallest_pytorch->memory;
      if (timing.system.family == Family::pytorch && is_smaller) smallest_pytorch = &timing;
    }
  }

  [[nodiscard]] double speedup() const { return fastest_peer->seconds / gradus->seconds; }
  [[nodiscard]] double share_of(double peak) const { return flops / gradus->seconds / peak; }

  double flops;
  const Timing *gradus = nullptr, *fastest_peer = nullptr, *smallest_pytorch = nullptr;
};

apps::Table by_system(const Summary& summary, const char* corner, std::string (*cell)(const Timing&)) {
  apps::Table table{{corner}};
  for (const System& system : summary.systems) table.header.push_back(system.name);
  for (const auto& [workload, contest] : summary.results) {
    auto& row = table.rows.emplace_back(1, workload.name);
    for (const System& system : summary.systems) {
      const auto found = std::ranges::find_if(
          contest.timings, [&](const Timing& timing) { return timing.system.name == system.name; });
      const bool is_late = std::ranges::count(contest.late, system.name) > 0;
      row.push_back(found != contest.timings.end() ? cell(*found) : is_late ? "late" : "");
    }
  }
  return table;
}

std::string chart_note(const Standing& standing, double peak) {
  std::string note = fmt::format("{:.2f}x {}", standing.speedup(), standing.fastest_peer->system.name);
  if (standing.share_of(peak) >= 0.01) note += fmt::format("; {} of peak", percent(standing.share_of(peak)));
  note += fmt::format("; {} MB", megabytes(standing.gradus));
  if (standing.smallest_pytorch != nullptr)
    note += fmt::format(" (PyTorch {})", megabytes(standing.smallest_pytorch));
  return note;
}

}  // namespace

apps::Table Summary::comparison(Arithmetic arithmetic) const {
  const bool is_f32 = arithmetic == Arithmetic::f32;
  apps::Table table{{is_f32 ? "f32" : "bfloat16", "gradus ms", "fastest peer", "its ms", "speed-up", "target",
                     "met", "of the f32 peak", "gradus MB", "PyTorch MB", "allocations"}};
  for (const Result& result : results) {
    const Standing standing(result, arithmetic);
    if (standing.gradus == nullptr) continue;
    const Target target = target_of(result.workload.name);
    const double wanted = is_f32 ? target.f32 : target.bfloat16, share = standing.share_of(matrix_peak);
    std::string peer, peer_time, speedup, verdict;
    if (standing.fastest_peer != nullptr) {
      peer = standing.fastest_peer->system.name;
      peer_time = rounded(1e3 * standing.fastest_peer->seconds, 3);
      speedup = fmt::format("{:.2f}x", standing.speedup());
      const bool is_near_peak = is_f32 && target.met_near_peak && share >= near_peak;
      verdict = standing.speedup() >= wanted ? "yes" : is_near_peak ? "near peak" : "no";
    }
    const Timing& ours = *standing.gradus;
    table.rows.push_back({result.workload.name, rounded(1e3 * ours.seconds, 3), peer, peer_time, speedup,
                          fmt::format("{}x", wanted), verdict, percent(share), megabytes(&ours),
                          megabytes(standing.smallest_pytorch),
                          ours.allocations < 0 ? "not counted" : rounded(ours.allocations)});
  }
  return table;
}

apps::Table Summary::times() const {
  return by_system(*this, "us a step", [](const Timing& timing) { return rounded(1e6 * timing.seconds, 3); });
}

std::string Summary::text() const {
  std::string tables = fmt::format("Matrix peak in f32: {:.0f} GFLOP/s\n\n{}\n", matrix_peak / 1e9,
                                   to_string(comparison(Arithmetic::f32)));
  const apps::Table bfloat16 = comparison(Arithmetic::bfloat16);
  tables += bfloat16.rows.empty() ? "bfloat16 was not compared.\n" : to_string(bfloat16);
  for (const auto& [workload, contest] : results) {
    for (const std::string& name : contest.late) {
      tables += fmt::format("{}: {} did not start in time, and may be faster.\n", workload.name, name);
    }
  }
  return fmt::format(
      "{}\n{}\n{}\n{}(gradus's whole process; for a peer, the growth over its import)\n", tables,
      to_string(times()),
      to_string(by_system(*this, "turns", [](const Timing& timing) { return std::to_string(timing.turns); })),
      to_string(by_system(*this, "peak MB", [](const Timing& timing) { return megabytes(&timing); })));
}

apps::Plot Summary::chart() const {
  using apps::Style;
  apps::Plot plot{.title = "gradus against the fastest form of its fastest peer, in f32",
                  .x = {.label = "times as fast", .min = 0},
                  .y = {.min = 0.4, .max = static_cast<double>(results.size()) + 0.6},
                  .width = 1000,
                  .height = 180 + 28 * static_cast<int>(results.size())};
  // In the order of WorkloadKind.
  std::array<apps::Series, 3> bars{{{.label = "real architectures", .style = Style::bars, .color = 0},
                                    {.label = "small models", .style = Style::bars, .color = 11},
                                    {.label = "inference", .style = Style::bars, .color = 16}}};
  apps::Series marks{.label = "target", .style = Style::line, .color = 1};
  auto place = static_cast<double>(results.size());
  double longest = 1;
  for (const Result& result : results) {
    plot.y.ticks.push_back({result.workload.name, place});
    if (const Standing standing(result, Arithmetic::f32); standing.fastest_peer != nullptr) {
      apps::Series& series = bars.at(static_cast<std::size_t>(result.workload.kind));
      series.x.push_back(standing.speedup());
      series.y.push_back(place);
      const double wanted = target_of(result.workload.name).f32, end = std::max(standing.speedup(), wanted);
      marks.x.insert(marks.x.end(), {wanted, wanted, NAN});  // NaN lifts the pen.
      marks.y.insert(marks.y.end(), {place - 0.42, place + 0.42, NAN});
      plot.notes.push_back({chart_note(standing, matrix_peak), end, place});
      longest = std::max(longest, end);
    }
    --place;
  }
  plot.x.max = 2.4 * longest;  // Room for the notes.
  plot.series.assign(bars.begin(), bars.end());
  plot.series.push_back(marks);
  plot.series.push_back({.x = {1, 1}, .y = {*plot.y.min, *plot.y.max}, .style = Style::dashed, .color = -1});
  return plot;
}

}  // namespace gradus::bench
