// The HTML report of gradus compare.

#include <gradus/apps/command/compare/findings.hpp>

#include <gradus/apps/support/plot.hpp>
#include <gradus/apps/support/text.hpp>

#include <algorithm>

namespace gradus::apps::compare {
namespace {

constexpr int leaders = 6;

/// The median over the repeats, in a band from their lowest to their highest.
Series learning_curve(const Contestant& contestant, int color) {
  Series series{.label = contestant.label, .color = color};
  if (contestant.repeats.empty()) return series;
  const auto& longest =
      std::ranges::max_element(contestant.repeats, {}, [](const Trial& t) { return t.curve.size(); })->curve;
  for (std::size_t i = 0; i < longest.size(); ++i) {
    const std::vector<double> losses = contestant.sorted([i](const Trial& t) {
      return i >= t.curve.size() && t.diverged ? HUGE_VAL
                                               : t.curve[std::min(i, t.curve.size() - 1)].validation_loss;
    });
    series.x.push_back(longest[i].passes);
    series.y.push_back(middle(losses));
    series.low.push_back(losses.front());
    series.high.push_back(losses.back());
  }
  return series;
}

Series sensitivity_curve(const Contestant& contestant, int color) {
  Series series{.label = contestant.label, .style = Style::path, .color = color};
  for (const Trial& trial : contestant.by_rate) {
    series.x.push_back(trial.lr);
    series.y.push_back(trial.validation_loss);
  }
  return series;
}

/// Plots that share one loss axis, so that they can be read against each other.
class Plotter {
 public:
  explicit Plotter(const Study& study) : target_{"target", study.target_loss} {
    double lowest = HUGE_VAL;
    const double untrained = study.contestants[0].tuning[0].curve[0].validation_loss;
    for (const Contestant& c : study.contestants) {
      lowest = std::min({lowest, c.chosen().validation_loss, c.sorted(&Trial::validation_loss).front()});
    }
    loss_.max = 2 * std::max(untrained, 1e-6);
    loss_.min = std::clamp(0.7 * lowest, 1e-9 * *loss_.max, 0.25 * *loss_.max);
  }

  [[nodiscard]] Plot curves(const std::string& title, std::vector<Series> series) const {
    return {.title = title,
            .x = {.label = "passes over the training rows", .min = 0},
            .y = loss_,
            .series = std::move(series),
            .levels = {target_}};
  }
  [[nodiscard]] Plot sensitivity(const std::string& title, std::vector<Series> series) const {
    return {.title = title,
            .x = {.label = "learning rate", .log = true},
            .y = loss_,
            .series = std::move(series),
            .levels = {target_}};
  }
  /// Marks along the top for the rates that diverged.
  [[nodiscard]] Series divergences(const Contestant& contestant) const {
    Series series{.style = Style::points, .color = 3};
    for (const Trial& trial : contestant.by_rate) {
      if (!trial.diverged) continue;
      series.label = "diverged";
      series.x.push_back(trial.lr);
      series.y.push_back(0.85 * *loss_.max);
    }
    return series;
  }

 private:
  Axis loss_{.label = "validation loss", .log = true};
  Mark target_;
};

/// A row for each optimizer, with a point for each seed.
Plot ranking_plot(const Study& study) {
  const auto count = static_cast<int>(study.contestants.size());
  Plot plot{.title = "Test loss of each seed",
            .x = {.label = "test loss", .log = true},
            .y = {.min = 0.4, .max = count + 0.6},
            .width = 900,
            .height = 130 + 24 * count};
  for (int i = 0; i < count; ++i) {
    const Contestant& contestant = study.contestants[i];
    const std::vector<double> losses = contestant.sorted(&Trial::test_loss);
    plot.y.ticks.push_back({contestant.label, static_cast<double>(count - i)});
    plot.series.push_back(
        {.x = losses, .y = std::vector<double>(losses.size(), count - i), .style = Style::path, .color = i});
  }
  return plot;
}

std::string rate_caption(const Contestant& contestant) {
  if (contestant.repeats.empty()) return "No rate worked.";
  if (contestant.by_rate.size() == 1) return "The rate was given, and not tuned.";
  const double best = contestant.chosen().validation_loss;
  std::vector<double> good;
  for (const Trial& trial : contestant.by_rate) {
    if (trial.validation_loss <= 1.5 * best) good.push_back(trial.lr);
  }
  if (good.size() == 1)
    return join("No other rate came within 1.5 times the loss at ", rounded(good[0], 2), '.');
  return join(good.size(), " rates, from ", rounded(good.front(), 2), " to ", rounded(good.back(), 2),
              ", came within 1.5 times its lowest loss.");
}

}  // namespace

Report build_report(const std::string& source, const std::vector<std::string>& notes, const Problem& problem,
                    const Study& study) {
  const Plotter plotter(study);
  std::vector<Plot> plots{ranking_plot(study), plotter.curves("The leaders: learning", {}),
                          plotter.sensitivity("The leaders: sensitivity to the rate", {})};
  for (int i = 0; i < std::ssize(study.contestants); ++i) {
    const Contestant& contestant = study.contestants[i];
    Series curve = learning_curve(contestant, i), sensitivity = sensitivity_curve(contestant, i);
    if (i < leaders) {
      plots[1].series.push_back({.label = curve.label, .x = curve.x, .y = curve.y, .color = i});
      plots[2].series.push_back(sensitivity);
    }
    curve.label = sensitivity.label = "";
    plots.push_back(plotter.curves(contestant.label + ": learning", {curve}));
    plots.push_back(plotter.sensitivity(contestant.label + ": sensitivity to the rate",
                                        {sensitivity, plotter.divergences(contestant)}));
    plots.end()[-2].height = plots.back().height = 400;
  }
  const std::vector<std::string> svgs = to_svg(plots);

  Report report("Optimizers on " + source, task_text(problem) + ' ' + method_text(problem, study));
  for (const std::string& note : notes) report.notice(note);
  report.section("Results").table(summary_table(problem, study));
  for (const std::string& line : caveats(study)) report.paragraph(line);
  report.figures({{svgs[0], "Where two rows overlap, this study does not tell those optimizers apart."}});
  report.figures(
      {{svgs[1], "Medians over the seeds, each optimizer at its best rate."},
       {svgs[2],
        "The lowest validation loss of the middle run at each rate. A wide valley is easy to tune."}});
  report.section("Each optimizer");
  for (std::size_t i = 0; i < study.contestants.size(); ++i) {
    const Contestant& contestant = study.contestants[i];
    const Trial& chosen = contestant.chosen();
    report.subheading(join(contestant.label, ": ", chosen.spec.entry.summary));
    report.figures(
        {{svgs[3 + 2 * i], contestant.repeats.empty()
                               ? ""
                               : join("At a rate of ", rounded(chosen.lr, 2), ". The band spans the seeds.")},
         {svgs[4 + 2 * i], rate_caption(contestant)}});
  }
  return report;
}

}  // namespace gradus::apps::compare
