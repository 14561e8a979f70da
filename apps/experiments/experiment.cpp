// The list of all experiments.

#include <gradus/apps/experiments/experiment.hpp>

namespace gradus::apps {

Table table_of(std::vector<std::string> header, const std::vector<std::vector<double>>& columns) {
  Table table{std::move(header)};
  table.rows.resize(columns.front().size());
  for (const auto& column : columns) {
    for (std::size_t row = 0; row < column.size(); ++row) table.rows[row].push_back(join(column[row]));
  }
  return table;
}

std::vector<Experiment> all_experiments() {
  std::vector<Experiment> all;
  for (const auto& family : {path_experiments(), average_experiments(), airfoil_experiments()}) {
    all.insert(all.end(), family.begin(), family.end());
  }
  return all;
}

}  // namespace gradus::apps
