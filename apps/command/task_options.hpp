#pragma once

#include <gradus/apps/support/program.hpp>
#include <gradus/lib/io/text.hpp>
#include <gradus/train/tabular/preprocessing.hpp>

// What the subcommands that learn from a table share.
namespace gradus::apps {

struct TaskFlags {
  std::vector<std::string> targets;
  std::optional<std::string> task;

  /// Adds --task, and --hidden for `hidden`. A subcommand has its own rules for --target.
  void add_to(Program& program, std::vector<int64_t>& hidden) {
    program
        .option("--task", task, "By default, text and a few whole numbers are classified",
                {.choices = {"regression", "classification"}})
        .option("--hidden", hidden, "Widths of the hidden layers; 0 for a linear model",
                {.min = 0, .max = 100'000});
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
