// Puts a study into tables and sentences.

#include <gradus/apps/command/compare/findings.hpp>

#include <gradus/apps/command/task_options.hpp>
#include <gradus/apps/support/text.hpp>

#include <algorithm>

namespace gradus::apps::compare {
namespace {

std::string loss_text(double loss) { return std::isfinite(loss) ? rounded(loss, 3) : "diverged"; }

/// The median accuracy, or the error in the target's own units where there is one target.
std::optional<std::pair<std::string, std::string>> plain_score(const Problem& problem,
                                                               const Contestant& contestant) {
  const double loss = contestant.median(&Trial::test_loss);
  const std::vector<train::Field>& targets = problem.preprocessing.targets;
  if (problem.is_classification()) {
    return {{"accuracy",
             std::isfinite(loss) ? rounded(100 * contestant.median(&Trial::test_accuracy), 3) + "%" : ""}};
  }
  if (targets.size() > 1) return {};
  return {{"RMSE", std::isfinite(loss) ? rounded(std::sqrt(loss) * targets[0].scale, 3) : ""}};
}

template <class Field>
double on_reaching(const Trial& trial, double target, Field field) {
  const CurvePoint* point = trial.reaches(target);
  return point != nullptr ? static_cast<double>(point->*field) : HUGE_VAL;
}

}  // namespace

Table summary_table(const Problem& problem, const Study& study) {
  Table table{{"optimizer", "rate", "test loss", "range", "steps to target", "seconds to target", "seconds",
               "diverged"}};
  if (const auto score = plain_score(problem, study.contestants[0]))
    table.header.insert(table.header.begin() + 4, score->first);
  for (const Contestant& c : study.contestants) {
    std::vector<std::string>& row = table.rows.emplace_back(std::vector{c.label});
    if (c.repeats.empty()) {
      row.insert(row.end(), {"", c.chosen().error.empty() ? "diverged" : "failed"});
    } else {
      const std::vector<double> losses = c.sorted(&Trial::test_loss);
      row.insert(row.end(), {rounded(c.chosen().lr, 2), loss_text(middle(losses)),
                             loss_text(losses.front()) + " to " + loss_text(losses.back())});
      if (const auto score = plain_score(problem, c)) row.push_back(score->second);
      const double steps =
          c.median([&](const Trial& t) { return on_reaching(t, study.target_loss, &CurvePoint::step); });
      const double seconds =
          c.median([&](const Trial& t) { return on_reaching(t, study.target_loss, &CurvePoint::seconds); });
      row.insert(row.end(), {std::isfinite(steps) ? join(std::llround(steps)) : "-",
                             std::isfinite(seconds) ? rounded(seconds, 2) : "-",
                             rounded(c.median([](const Trial& t) { return t.curve.back().seconds; }), 2)});
    }
    row.resize(table.header.size());
    const auto diverged = std::ranges::count_if(c.tuning, &Trial::diverged) +
                          std::ranges::count_if(c.repeats, &Trial::diverged);
    row.back() = join(diverged, " of ", c.tuning.size() + c.repeats.size());
  }
  return table;
}

Table runs_table(const Study& study) {
  Table table{{"optimizer", "stage", "lr", "seed", "outcome", "validation_loss", "test_loss",
               "steps_to_target", "seconds_to_target", "seconds"}};
  const auto cell = [](double value) { return std::isfinite(value) ? join(value) : ""; };
  for (const Contestant& c : study.contestants) {
    for (const std::vector<Trial>* stage : {&c.tuning, &c.repeats}) {
      for (const Trial& t : *stage) {
        table.rows.push_back({c.label, stage == &c.tuning ? "tuning" : "repeat", join(t.lr), join(t.seed),
                              t.diverged        ? "diverged"
                              : t.error.empty() ? "finished"
                                                : "failed",
                              cell(t.validation_loss), stage == &c.tuning ? "" : cell(t.test_loss),
                              cell(on_reaching(t, study.target_loss, &CurvePoint::step)),
                              cell(on_reaching(t, study.target_loss, &CurvePoint::seconds)),
                              cell(t.curve.back().seconds)});
      }
    }
  }
  return table;
}

std::string task_text(const Problem& problem) {
  return apps::task_text(problem.preprocessing, problem.is_classification());
}

std::string method_text(const Problem& problem, const Study& study) {
  const Plan& plan = study.plan;
  std::string widths = join(problem.preprocessing.input_size());
  for (const int64_t width : plan.budget.hidden) widths += join('-', width);
  return join("Each optimizer trained a ", widths, '-', problem.preprocessing.output_size(), " network on ",
              problem.training.size(), " rows, for ", plan.budget.steps, " steps of ",
              std::min(plan.budget.batch_size, problem.training.size()),
              " rows with a warm-up and a cosine decay; "
              "full-batch methods saw as many rows in fewer steps. The best of ",
              plan.rates, " rates, each tried ", tuning_seeds, " times and judged on ",
              problem.validation.size(), " validation rows, was run again with ", plan.seeds,
              " new seeds. The figures are medians over those seeds. The test loss is the ",
              problem.is_classification() ? "cross-entropy" : "mean squared error of the standardized target",
              " on ", problem.test.size(), " further rows, and the target is a validation loss of ",
              rounded(study.target_loss, 3), '.');
}

std::vector<std::string> caveats(const Study& study) {
  std::vector<std::string> lines;
  for (const Contestant& c : study.contestants) {
    const auto failed = std::ranges::find_if(c.tuning, [](const Trial& t) { return !t.error.empty(); });
    const bool lowest = &c.chosen() == &c.by_rate.front(), highest = &c.chosen() == &c.by_rate.back();
    if (failed != c.tuning.end()) lines.push_back(join(c.label, " failed: ", failed->error));
    if (!c.repeats.empty() && lowest != highest) {
      lines.push_back(join(c.label, " did best at the ", lowest ? "lowest" : "highest",
                           " rate tried; more --rates widen the search."));
    }
  }
  return lines;
}

}  // namespace gradus::apps::compare
