// gradus compare: finds the best optimizer and rate for a table.

#include <gradus/apps/command/compare/findings.hpp>
#include <gradus/apps/command/subcommand.hpp>
#include <gradus/apps/command/table_options.hpp>
#include <gradus/apps/command/task_options.hpp>
#include <gradus/apps/experiments/airfoil_data.hpp>
#include <gradus/apps/support/command_line.hpp>
#include <gradus/apps/support/support.hpp>

#include <fmt/format.h>

namespace gradus::apps {
namespace {

struct CompareRequest {
  std::optional<std::string> file{};
  std::vector<std::string> optimizers{};
  TaskFlags task{};
  std::string out = "out/compare";
  compare::Plan plan{};
  data::TableOptions table{};
};

/// Commas part optimizers as well as options: "adam,sgd:momentum=0.9,nesterov=true,lion" names three.
std::vector<std::string> specs_in(const std::vector<std::string>& pieces) {
  std::vector<std::string> specs;
  for (const std::string& piece : pieces) {
    const bool is_option =
        piece.find('=') < piece.find(':') && !specs.empty() && specs.back().find(':') != std::string::npos;
    if (is_option) {
      specs.back() += ',' + piece;
    } else {
      specs.push_back(piece);
    }
  }
  // A bad spec is refused before a long read.
  for (const std::string& spec : specs) static_cast<void>(optim::parse_spec(spec));
  return specs;
}

/// All but a second name for SGD, and Newton's method, for which a network is too large.
std::vector<std::string> usual_specs() {
  std::vector<std::string> specs;
  for (const optim::Entry& entry : optim::catalogue()) {
    if (entry.name != "minibatch" && entry.name != "newton") specs.push_back(entry.name);
  }
  return specs;
}

train::TabularData stand_in_rows(const train::TabularOptions& options) {
  const Airfoil airfoil = airfoil_stand_in();
  data::Table table{{}, cat({airfoil.features, airfoil.labels}, 1).to(DType::f32)};
  for (int64_t column = 0; column < table.values.size(1); ++column)
    table.columns.push_back({join(column + 1), column});
  auto rows = train::TabularData::from(std::move(table), options);
  rows.notes.emplace_back(
      "The airfoil file was not found, so this used a stand-in: "
      "generated rows with the real rows' means and covariance. "
      "They are linear but for noise, so they hardly tell optimizers apart. 'make data' gets the real rows.");
  return rows;
}

void compare_on_table(CompareRequest request) {
  request.plan.budget.hidden = hidden_widths(request.plan.budget.hidden);
  const std::vector<std::string> specs =
      request.optimizers.empty() ? usual_specs() : specs_in(request.optimizers);
  const std::string summary_path = request.out + "/summary.csv", runs_path = request.out + "/runs.csv",
                    report_path = request.out + "/report.html";
  const auto file = request.file ? request.file : data::find_data_set("airfoil_self_noise.dat");
  for (const std::string& output : {summary_path, runs_path, report_path}) {
    if (file) check_is_not_input(output, *file);
  }
  const train::TabularOptions learning = request.task.options();
  const train::TabularData rows =
      file ? train::TabularData::read(*file, learning, request.table) : stand_in_rows(learning);
  const compare::Problem problem(rows, request.plan.seed);
  make_folder(request.out);
  for (const std::string& note : rows.notes) say("Note: {}\n", note);
  say("{}\n", compare::task_text(problem));

  const compare::Study study = compare::run_study(problem, specs, request.plan);
  const Table summary = compare::summary_table(problem, study);
  say("\n{}\n{}\n", to_string(summary), compare::method_text(problem, study));
  for (const std::string& line : compare::caveats(study)) say("{}\n", line);
  save_text(to_csv(summary), summary_path);
  save_text(to_csv(compare::runs_table(study)), runs_path);
  const std::string source =
      request.file ? request.file->substr(request.file->rfind('/') + 1) : "the airfoil data";
  compare::build_report(source, rows.notes, problem, study).save(report_path);
  say("\nWrote {}, with summary.csv and runs.csv beside it.\n", report_path);
}

int compare_main(int argc, char** argv) {
  CompareRequest request;
  compare::Plan& plan = request.plan;
  const auto app = make_app(
      "Finds which optimizer, at which rate, trains a network best on a table. Each gets the same tuning.",
      "Examples:\n  gradus compare\n"
      "  gradus compare houses.csv --target price --optimizers adam,muon,sgd:momentum=0.9");
  app->add_option("FILE", request.file, "A table: CSV, TSV or the like; by default the airfoil data");
  app->add_option("--target", request.task.targets,
                  "The columns to predict, by name or by number from 1; by default the last");
  request.task.add_to(*app, plan.budget.hidden);
  app->add_option("--optimizers", request.optimizers,
                  "Names, with any options; one with an lr is not tuned. By default, nearly all")
      ->delimiter(',');
  app->add_option("--steps", plan.budget.steps, "Steps in each run")->check(between(1, 1e9));
  app->add_option("--batch-size", plan.budget.batch_size, "Rows in a step")->check(between(1, 1e9));
  app->add_option("--rates", plan.rates, "How many learning rates each optimizer tries, half a decade apart")
      ->check(between(1, 41));
  app->add_option("--seeds", plan.seeds, "How many times the best rate is run again")
      ->check(between(1, 1000));
  app->add_option("--seed", plan.seed, "Decides the split and the runs' seeds");
  app->add_option("--target-loss", plan.target_loss,
                  "The validation loss to count steps to; by default, one that most reach")
      ->check(at_least(0));
  app->add_option("--out", request.out, "The folder to write to");
  add_table_options(*app, request.table);
  return run(*app, argc, argv, [&] { compare_on_table(request); });
}

const Subcommand compare_command("compare", "Find the best optimizer and rate for a table", compare_main);

}  // namespace
}  // namespace gradus::apps
