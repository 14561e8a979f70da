// What the subcommands that learn from a table share.

#pragma once

#include <gradus/apps/support/command_line.hpp>
#include <gradus/apps/support/text.hpp>
#include <gradus/train/tabular/preprocessing.hpp>

namespace gradus::apps {

struct TaskFlags {
  std::vector<std::string> targets;
  std::optional<std::string> task;

  /// Adds --task, and --hidden for `hidden`. A subcommand has its own rules for --target.
  void add_to(CLI::App& app, std::vector<int64_t>& hidden) {
    app.add_option("--task", task, "By default, text and a few integers are classified")
        ->check(CLI::IsMember({"regression", "classification"}));
    app.add_option("--hidden", hidden, "Widths of the hidden layers; 0 for a linear model")
        ->delimiter(',')
        ->check(between(0, 100'000));
  }

  [[nodiscard]] train::TabularOptions options() const {
    train::TabularOptions result{.targets = targets};
    if (task) result.task = task == "regression" ? train::Task::regression : train::Task::classification;
    return result;
  }
};

/// The layers that --hidden asks for.
inline std::vector<int64_t> hidden_widths(const std::vector<int64_t>& given) {
  return given == std::vector<int64_t>{0} ? std::vector<int64_t>() : given;
}

/// "Regression of column 'price' from 8 columns."
inline std::string task_text(const train::Preprocessing& preprocessing, bool classifies) {
  std::string targets;
  for (const train::Field& target : preprocessing.targets)
    targets += (targets.empty() ? "" : " and ") + train::describe(target.column);
  return join(classifies ? "Classification of " : "Regression of ", targets, " from ",
              counted(std::ssize(preprocessing.features), "column"), '.');
}

}  // namespace gradus::apps
