// What report.html says, and in which order.

#include <gradus/apps/experiments/chapters.hpp>

#include <fmt/format.h>

#include <algorithm>

#include <gradus/apps/experiments/surfaces.hpp>
#include <gradus/apps/support/text.hpp>

namespace gradus::apps {
namespace {

using Findings = std::map<std::string, Finding>;

struct Chapter {
  std::string heading, idea;
  std::vector<std::string> rule;
  std::string remark;
  std::vector<std::string> illustrations;  ///< Paths and averages.
  std::vector<std::string> fits{};         ///< Airfoil runs; each is shown beside its broadcast twin.
};

std::vector<Chapter> chapters() {
  const std::string inside_root =
      "The paths use this textbook form, with ε inside the root. "
      "The airfoil runs use PyTorch's, √v + ε, which is also gradus's default.";
  return {
      {"Gradient descent",
       "Step against the gradient g of the loss over all the rows, scaled by the learning rate η.",
       {"x ← x − η g"},
       "",
       {"gd-bowl-short", "gd-bowl-long", "gd-bowl-fast"},
       {"airfoil-gd"}},
      {"Stochastic gradient descent",
       "The same update with the gradient of one random row. "
       "It is right on average, and an epoch now makes 1500 updates instead of one.",
       {"x ← x − η g<sub>i</sub>"},
       "",
       {"sgd-bowl"},
       {"airfoil-sgd"}},
      {"Mini-batch SGD",
       "The same update with the mean gradient of a few rows B: "
       "less noise than one row, more updates than all.",
       {"x ← x − η (1/|B|) Σ<sub>i∈B</sub> g<sub>i</sub>"},
       "",
       {"minibatch-bowl"},
       {"airfoil-minibatch"}},
      {"Moving averages",
       "Momentum, RMSProp, AdaDelta and Adam are all built from the exponential moving average.",
       {"v ← β v + (1 − β) y, &ensp;from v = 0", "corrected: &ensp;v / (1 − β<sup>t</sup>)"},
       "A larger β averages more points, about 1 / (1 − β). The tutorial's text has that backwards.",
       {"ema-0.5", "ema-0.9", "ema-0.95", "ema-0.95-corrected"}},
      {"Momentum",
       "In a narrow valley no one rate suits both directions, as the first three plots show. "
       "Momentum steps along a moving average of the gradient.",
       {"m ← β m + (1 − β) g", "x ← x − η m"},
       "The path uses this textbook form (optim::Momentum). The airfoil runs use PyTorch's, m ← β m + g "
       "(optim::SGD with momentum), whose steps are ten times as long at the same rate.",
       {"valley-zigzag", "valley-diverge", "valley-slow", "momentum-valley"},
       {"airfoil-momentum", "airfoil-momentum-fast"}},
      {"AdaGrad",
       "Each coordinate gets its own rate, which falls with the sum of its squared gradients.",
       {"v ← v + g²", "x ← x − η g / √(v + ε)"},
       inside_root,
       {"adagrad-valley", "adagrad-valley-smoothed"},
       {"airfoil-adagrad"}},
      {"RMSProp",
       "AdaGrad with a moving average in place of the sum, so that the rate can recover.",
       {"v ← β v + (1 − β) g²", "x ← x − η g / √(v + ε)"},
       inside_root,
       {"rmsprop-valley"},
       {"airfoil-rmsprop", "airfoil-rmsprop-fast"}},
      {"AdaDelta",
       "RMSProp with the size of its own recent steps in place of a learning rate.",
       {"v ← ρ v + (1 − ρ) g²", "d = g √(u + ε) / √(v + ε)", "u ← ρ u + (1 − ρ) d²", "x ← x − d"},
       "",
       {"adadelta-valley"},
       {"airfoil-adadelta"}},
      {"Adam",
       "Momentum and RMSProp together, with both averages corrected for their start at 0.",
       {"m ← β₁ m + (1 − β₁) g, &emsp;m′ = m / (1 − β₁<sup>t</sup>)",
        "v ← β₂ v + (1 − β₂) g², &emsp;v′ = v / (1 − β₂<sup>t</sup>)", "x ← x − η m′ / √(v′ + ε)"},
       "The long tutorial swaps the names of the two betas. "
       "These are the paper's: β₁ = 0.9 for the gradient and β₂ = 0.999 for its square. " +
           inside_root,
       {"adam-valley", "adam-valley-compounded"},
       {"airfoil-adam"}},
      {"Newton's method",
       "The adaptive methods guess at the surface's curvature. Newton's method computes it, the Hessian H, "
       "at a cost that only small problems can bear.",
       {"x ← x − H<sup>−1</sup> g"},
       "",
       {"newton-valley"}},
  };
}

struct Contender {
  const char *label, *fit, *valley_optimizer;
  double valley_noise = 0;
};

constexpr Contender the_eight[] = {
    {"GD", "airfoil-gd", "gd:lr=0.4"},
    {"SGD", "airfoil-sgd", "sgd:lr=0.4", 0.3},
    {"Mini-batch", "airfoil-minibatch", "minibatch:lr=0.4", 0.1},
    {"Momentum", "airfoil-momentum", "momentum:lr=0.8"},
    {"AdaGrad", "airfoil-adagrad", "adagrad:lr=0.3"},
    {"RMSProp", "airfoil-rmsprop", "rmsprop:lr=0.3,alpha=0.9"},
    {"AdaDelta", "airfoil-adadelta", "adadelta:eps=1e-8"},
    {"Adam", "airfoil-adam", "adam:lr=2"},
};

bool has_fits(const Findings& findings, std::span<const Contender> contenders) {
  return std::ranges::all_of(contenders, [&](const Contender& one) { return findings.contains(one.fit); });
}

/// The contenders' airfoil curves on one plot, with epochs rescaled so that each ends at `length(run)`.
Plot race_of_fits(const Findings& findings, std::span<const Contender> contenders, const std::string& title,
                  Axis x, double (*length)(const Outcome&)) {
  Plot plot = findings.at(contenders.front().fit).outcome.plot;
  plot.title = title;
  plot.x = std::move(x);
  plot.series.clear();
  for (const Contender& contender : contenders) {
    const Outcome& outcome = findings.at(contender.fit).outcome;
    Series& curve = plot.series.emplace_back(outcome.plot.series.front());
    curve.label = contender.label;
    curve.color.reset();
    const double scale = length(outcome) / curve.x.back();
    for (double& position : curve.x) position *= scale;
  }
  return plot;
}

/// Every algorithm in the valley for the same number of steps: one small plot each, and their losses.
Figure add_valley_gallery(Report& report, std::uint64_t seed) {
  const Surface valley = surface_named("valley");
  std::vector<Path> paths;
  Plot losses{.title = "In the valley", .x = {"step"}, .y = {.label = "loss", .log = true}, .height = 460};
  for (const Contender& contender : the_eight) {
    paths.push_back(descend(valley, contender.valley_optimizer, {30, contender.valley_noise, seed}));
    losses.series.push_back({.label = contender.label, .y = paths.back().loss});
  }

  const Plot together = plot_paths(valley, paths);
  std::vector<Plot> plots(paths.size(), together);
  for (int i = 0; i < std::ssize(paths); ++i) {
    plots[i].title = the_eight[i].label;
    plots[i].series = {{.x = paths[i].x1, .y = paths[i].x2, .style = Style::path, .color = i}};
    plots[i].x.label = plots[i].y.label = "";
    plots[i].width = 380;
    plots[i].height = 300;
  }
  plots.push_back(losses);
  const std::vector<std::string> images = to_svg(plots);

  std::vector<Figure> gallery;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    const double noise = the_eight[i].valley_noise;
    gallery.push_back({images[i], paths[i].label + (noise > 0 ? join(", noise ", noise) : "")});
  }
  report
      .paragraph(
          "Thirty steps each from (−5, −2) towards the minimum of the valley 0.1 x₁² + 2 x₂². "
          "AdaDelta needs thousands.")
      .gallery(gallery);

  const auto [best, worst] =
      std::ranges::minmax_element(losses.series, {}, [](const Series& s) { return s.y.back(); });
  return {images.back(),
          fmt::format("The heights of those paths. {} ends lowest, at {}, and {} highest, at {}.",
                      best->label, rounded(best->y.back(), 3), worst->label, rounded(worst->y.back(), 3))};
}

void add_overview(Report& report, const Findings& findings, const Conditions& conditions) {
  if (!has_fits(findings, the_eight)) return;
  Table table{{"algorithm", "epochs", "updates", "final loss", "above the optimum", "milliseconds"}};
  const double optimum = conditions.airfoil.optimum;
  const auto loss_of = [&](const Contender& contender) { return *findings.at(contender.fit).outcome.loss; };
  const auto epochs = [](const Outcome& outcome) { return outcome.plot.series.front().x.back(); };
  for (const Contender& contender : the_eight) {
    const Outcome& outcome = findings.at(contender.fit).outcome;
    table.rows.push_back({contender.label, rounded(epochs(outcome)), join(outcome.updates),
                          fmt::format("{:.4f}", *outcome.loss),
                          fmt::format("{:.2f}%", 100 * (*outcome.loss / optimum - 1)),
                          fmt::format("{:.2f}", 1e3 * outcome.seconds)});
  }
  const Contender& best = *std::ranges::min_element(the_eight, {}, loss_of);
  Plot fits = race_of_fits(findings, the_eight, "On the airfoil data", {.label = "epoch", .max = 10}, epochs);
  fits.height = 460;
  fits.levels.front().label = "optimum";
  const std::string caption = fmt::format(
      "The first ten epochs from the same weights. {} ends closest to the optimum, at {:.4f}. "
      "The rates are the tutorial's, untuned: 'gradus compare' makes the fair comparison.",
      best.label, loss_of(best));
  const Figure valley_losses = add_valley_gallery(report.section("All eight"), conditions.seed);
  report.figures({valley_losses, {to_svg(fits), caption}}).table(table);
}

void add_batch_sizes(Report& report, const Findings& findings) {
  const auto three = std::span(the_eight).first(3);
  if (!has_fits(findings, three)) return;
  const Outcome &gd = findings.at(three[0].fit).outcome, &sgd = findings.at(three[1].fit).outcome,
                &minibatch = findings.at(three[2].fit).outcome;
  const auto updates = [](const Outcome& outcome) { return static_cast<double>(outcome.updates); };
  const auto seconds = [](const Outcome& outcome) { return outcome.seconds; };
  const auto microseconds_each = [&](const Outcome& outcome) {
    return rounded(1e6 * outcome.seconds / updates(outcome), 2);
  };
  report.subheading("All rows, one row or a few?")
      .figures(
          {{to_svg(race_of_fits(findings, three, "By updates", {.label = "updates", .log = true}, updates)),
            fmt::format("GD reaches {:.4f} in {} updates, mini-batch SGD {:.4f} in {}, and SGD {:.4f} in {}.",
                        *gd.loss, gd.updates, *minibatch.loss, minibatch.updates, *sgd.loss, sgd.updates)},
           {to_svg(race_of_fits(findings, three, "By time", {.label = "seconds of training", .log = true},
                                seconds)),
            fmt::format("An update took {} µs on 1500 rows, {} µs on 10 and {} µs on one: "
                        "a few rows cost little more than one.",
                        microseconds_each(gd), microseconds_each(minibatch), microseconds_each(sgd))}});
}

void add_airfoil_problem(Report& report, const Findings& findings, const Airfoil& airfoil) {
  if (std::ranges::none_of(findings, [](const auto& entry) { return entry.first.starts_with("airfoil"); }))
    return;
  report.section("The airfoil problem")
      .paragraph(fmt::format("A linear model predicts an airfoil's noise from five measurements (NASA; "
                             "Brooks, Pope and Marcolini, 1989): 1500 standardized rows in float32. No line "
                             "fits them better than the least-squares optimum, a loss of {:.6f}.",
                             airfoil.optimum))
      .paragraph(fmt::format(
          "The tutorial reports about 1.0 for every algorithm, and that is a bug. It subtracts labels of "
          "shape [n] from predictions of shape [n, 1]. The difference broadcasts to [n, n], which compares "
          "each prediction with every label, so the best model is a constant and the loss stops at the "
          "labels' variance, {:.4f}. gradus's MSELoss refuses those shapes. To reproduce the tutorial's "
          "figures, each of its runs has a twin that broadcasts on purpose, shown beside it.",
          airfoil.label_variance));
}

std::vector<Figure> figures_named(const Findings& findings, const std::vector<std::string>& names) {
  std::vector<Figure> figures;
  for (const std::string& name : names) {
    if (const auto found = findings.find(name); found != findings.end()) {
      figures.push_back({found->second.svg, found->second.outcome.caption, found->second.outcome.command});
    }
  }
  return figures;
}

void add_chapter(Report& report, const Findings& findings, const Chapter& chapter) {
  std::vector<std::string> fit_names;
  for (const std::string& name : chapter.fits) fit_names.insert(fit_names.end(), {name, name + "-broadcast"});
  const auto illustrations = figures_named(findings, chapter.illustrations),
             fits = figures_named(findings, fit_names);
  if (illustrations.empty() && fits.empty()) return;

  report.section(chapter.heading).paragraph(chapter.idea).formulas(chapter.rule);
  if (!chapter.remark.empty()) report.paragraph(chapter.remark);
  if (!illustrations.empty()) report.figures(illustrations);
  if (!fits.empty()) report.subheading("On the airfoil data").figures(fits);
  if (chapter.heading == "Mini-batch SGD") add_batch_sizes(report, findings);
}

}  // namespace

Report write_report(const Findings& findings, const Conditions& conditions, const Table& summary) {
  Report report("Eight ways downhill",
                fmt::format("The experiments of two Chinese tutorials on optimization algorithms: a long one "
                            "with code, 'A collection of optimization algorithms' (\"the tutorial\" below), "
                            "and a short set of notes. They are run with gradus's autograd and optimizers. "
                            "Every plot and result on this page comes from this run, with seed {}.",
                            conditions.seed));
  if (conditions.airfoil.is_stand_in) report.notice(stand_in_notice);
  add_overview(report, findings, conditions);
  add_airfoil_problem(report, findings, conditions.airfoil);
  for (const Chapter& chapter : chapters()) add_chapter(report, findings, chapter);
  report.section("Final values").table(summary);
  return report;
}

}  // namespace gradus::apps
