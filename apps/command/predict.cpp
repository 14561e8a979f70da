// gradus predict: applies a model to the rows of a table.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iostream>

#include <gradus/apps/command/subcommand.hpp>
#include <gradus/apps/command/table_options.hpp>
#include <gradus/apps/support/command_line.hpp>
#include <gradus/apps/support/support.hpp>
#include <gradus/train/tabular/model.hpp>

namespace gradus::apps {
namespace {

// The network computes in f32, but a target far from zero needs more digits to show what it computed.
std::string predicted_number(double value, const train::Field& target) {
  const double extra = std::log10(std::max(std::abs(target.mean) / target.scale, 1.0));
  return fmt::format("{:.{}g}", value, std::min(7 + static_cast<int>(extra), 17));
}

Table prediction_table(const train::Preprocessing& preprocessing, const train::Prediction& prediction,
                       bool probabilities) {
  const bool classifies = preprocessing.task == train::Task::classification;
  Table table;
  for (const train::Field& target : preprocessing.targets) {
    // A bare number would read as one more prediction.
    table.header.push_back(target.column.is_named() ? target.column.name : "column " + target.column.name);
  }
  if (probabilities) {
    for (const std::string& label : preprocessing.targets[0].column.categories)
      table.header.push_back(join("P(", label, ")"));
  }
  const double* value = prediction.values.values<double>().data();
  const int64_t width = preprocessing.output_size();
  table.rows.resize(prediction.values.size(0));
  for (std::size_t i = 0; i < table.rows.size(); ++i, value += width) {
    std::vector<std::string>& row = table.rows[i];
    if (classifies) row.push_back(prediction.labels[i]);
    for (int64_t j = 0; j < width && (probabilities || !classifies); ++j) {
      row.push_back(classifies ? fmt::format("{:.6g}", value[j])
                               : predicted_number(value[j], preprocessing.targets[j]));
    }
  }
  return table;
}

int predict_main(int argc, char** argv) {
  std::string model_path, file, out;
  bool probabilities = false;
  data::TableOptions format;
  const auto app = make_app("Predicts the target for each row of a table, with a model from 'gradus train'.",
                            "Example:\n  gradus predict price.model new_houses.csv --out prices.csv");
  app->add_option("MODEL", model_path, "What 'gradus train' wrote")->required();
  app->add_option("FILE", file, "A table with the columns that the model learned from")->required();
  app->add_option("--out", out, "The CSV file to write; by default standard output");
  app->add_flag("--probabilities", probabilities, "Add a column for each class's probability");
  add_format_options(*app, format);

  return run(*app, argc, argv, [&] {
    check_is_not_input(out, file);
    check_is_not_input(out, model_path);
    const auto model = train::TabularModel::load(model_path);
    if (probabilities && model.preprocessing.task != train::Task::classification) {
      fail("--probabilities: ", model_path, " predicts numbers, not classes");
    }
    const train::Prediction prediction = model.predict_file(file, format);
    for (const std::string& note : prediction.notes) std::cerr << "Note: " << note << '\n';
    if (std::ranges::any_of(prediction.labels, is_formula))
      std::cerr << "Note: a label that a spreadsheet would run as a formula got a leading apostrophe\n";
    const std::string csv = to_csv(prediction_table(model.preprocessing, prediction, probabilities));
    out.empty() ? write_out(csv) : save_text(csv, out);
  });
}

const Subcommand predict_command("predict", "Apply a trained model to the rows of a table", predict_main);

}  // namespace
}  // namespace gradus::apps
