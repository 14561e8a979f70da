#pragma once

#include <gradus/data/dataset.hpp>
#include <gradus/train/tabular/data.hpp>

namespace gradus::train {

/// How one column is shown to a network. A number is standardized. Text becomes one input for each category.
struct Field {
  /// Its categories are the ones that are told apart; a classified target's are the classes.
  data::Column column;
  double mean = 0, scale = 1;
  /// Whether one more input says that the cell is missing. A missing number is shown as the mean.
  bool flags_missing = false;
  /// If not, the network has learned nothing about other values, and is shown the one that it knows.
  bool varies = true;

  [[nodiscard]] bool is_text() const { return column.kind == data::Column::Kind::text; }
  [[nodiscard]] int64_t width() const {
    return (is_text() ? std::ssize(column.categories) : 1) + (flags_missing ? 1 : 0);
  }
};

/// The features' columns of a file, under the names that they had in training.
struct MatchedTable {
  data::Table table;
  std::vector<std::string> notes{};  ///< For the user: the lines passed over, and columns matched by place.
};

/// The way from a table's cells to a network's f32 inputs and targets, and back from its outputs.
struct Preprocessing {
  Task task = Task::regression;
  std::vector<Field> features{}, targets{};
  TableSource source{};

  /// Learns from `rows` alone.
  static Preprocessing fit(const TabularData& data, std::span<const int64_t> rows);

  [[nodiscard]] int64_t input_size() const;
  /// The number of targets, or of classes.
  [[nodiscard]] int64_t output_size() const;

  /// Reads the features' columns of a file: by name in any order, case or spacing, or without names by place.
  [[nodiscard]] MatchedTable read(const std::string& path, data::TableOptions format = {}) const;
  /// For the user: how many of the table's cells are missing, or are categories that the network isn't shown.
  [[nodiscard]] std::vector<std::string> notes(const data::Table& table) const;

  /// [rows, input_size()], from a table that has the features' columns in any order.
  [[nodiscard]] Tensor inputs(const data::Table& table, std::span<const int64_t> rows) const;
  /// The inputs of all rows, a few thousand at a time.
  void for_each_block(const data::Table& table, const std::function<void(const Tensor& inputs)>& use) const;
  /// The inputs, with standardized targets [rows, targets] or with i64 classes [rows].
  [[nodiscard]] data::TensorDataset dataset(const data::Table& table, std::span<const int64_t> rows) const;
  /// The mean squared error or the cross-entropy.
  [[nodiscard]] Tensor loss(const Tensor& outputs, const Tensor& expected) const;
  /// As f64: the targets in their own units, or each class's probability.
  [[nodiscard]] Tensor decode(const Tensor& outputs) const;
};

}  // namespace gradus::train
