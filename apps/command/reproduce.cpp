// gradus reproduce: the tutorials' experiments, as tables, plots and one report.

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include <gradus/apps/command/subcommand.hpp>
#include <gradus/apps/experiments/chapters.hpp>
#include <gradus/apps/support/command_line.hpp>
#include <gradus/apps/support/support.hpp>

namespace gradus::apps {
namespace {

std::vector<Experiment> experiments_named(const std::vector<std::string>& names) {
  std::vector<Experiment> experiments = all_experiments();
  for (const std::string& name : names) {
    if (std::ranges::find(experiments, name, &Experiment::name) == experiments.end()) {
      fail("there is no experiment '", name, "'; --list shows them all");
    }
  }
  if (!names.empty()) {
    std::erase_if(experiments,
                  [&](const Experiment& one) { return std::ranges::count(names, one.name) == 0; });
  }
  return experiments;
}

Table summary_of(const std::vector<Experiment>& experiments, const std::vector<Outcome>& outcomes,
                 std::string (*show)(double)) {
  Table table{{"experiment", "x1", "x2", "loss", "updates", "seconds"}};
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    const Outcome& outcome = outcomes[i];
    table.rows.push_back({experiments[i].name, outcome.end ? show(outcome.end->x1) : "",
                          outcome.end ? show(outcome.end->x2) : "", outcome.loss ? show(*outcome.loss) : "",
                          join(outcome.updates), fmt::format("{:.6f}", outcome.seconds)});
  }
  return table;
}

void reproduce(const std::vector<Experiment>& experiments, const Conditions& conditions,
               const std::filesystem::path& folder) {
  make_folder(folder);
  std::vector<Outcome> outcomes;
  std::vector<Plot> plots;
  for (const Experiment& experiment : experiments) {
    plots.push_back(outcomes.emplace_back(experiment.run(conditions)).plot);
    plots.back().title = experiment.name;
    save_text(to_csv(outcomes.back().values), folder / (experiment.name + ".csv"));
  }
  save_text(to_csv(summary_of(experiments, outcomes, gradus::to_string)), folder / "summary.csv");
  const Table summary = summary_of(experiments, outcomes, [](double value) { return rounded(value); });
  say("{}\n", to_string(summary));

  const std::vector<std::string> images = to_svg(plots);
  std::map<std::string, Finding> findings;
  for (std::size_t i = 0; i < images.size(); ++i) {
    save_text(images[i], folder / (experiments[i].name + ".svg"));
    findings[experiments[i].name] = {std::move(outcomes[i]), images[i]};
  }
  write_report(findings, conditions, summary).save(folder / "report.html");
  if (conditions.airfoil.is_stand_in) say("{}\n\n", stand_in_notice);
  say("Open {} in a browser. Each experiment's CSV and SVG files are beside it.\n",
      std::filesystem::absolute(folder / "report.html").string());
}

int reproduce_main(int argc, char** argv) {
  std::vector<std::string> names;
  std::string out = "out";
  std::optional<std::string> data;
  bool list = false;
  Conditions conditions;

  const auto app = make_app("Runs the experiments on the eight classic optimizers, and writes a report.");
  app->add_option("NAME", names, "The experiments to run (default: all)");
  app->add_flag("--list", list, "Show their names and settings instead");
  app->add_option("--out", out, "The folder to write to");
  app->add_option("--data", data,
                  "airfoil_self_noise.dat (default: from $GRADUS_DATA or data/sets, else a stand-in)");
  app->add_option("--seed", conditions.seed, "Of the noise, the weights and the batch order");

  return run(*app, argc, argv, [&] {
    const std::vector<Experiment> experiments = experiments_named(names);
    if (list) {
      Table table{{"experiment", "settings"}};
      for (const Experiment& experiment : experiments)
        table.rows.push_back({experiment.name, experiment.settings});
      say("{}", to_string(table));
      return;
    }
    const auto needs_data = [](const Experiment& experiment) {
      return experiment.name.starts_with("airfoil");
    };
    if (data || std::ranges::any_of(experiments, needs_data)) conditions.airfoil = load_airfoil(data);
    reproduce(experiments, conditions, out);
  });
}

const Subcommand reproduce_command("reproduce", "Run the optimizer experiments and write a report",
                                   reproduce_main);

}  // namespace
}  // namespace gradus::apps
