// Between a table's cells and a network's inputs and outputs.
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

/// The index of each field's column, by name in any case or spacing. One that is lacking is an Error.
std::vector<int64_t> columns_by_name(std::span<const Field> fields, std::span<const data::Column> columns);

/// Fields, matched to a table's columns and categories.
class Encoder {
 public:
  Encoder(std::span<const Field> fields, const data::Table& table);

  /// f32 [rows, the fields' widths]
  Tensor operator()(std::span<const int64_t> rows) const;
  /// For the user: how many cells are missing, or are categories that the network isn't shown.
  [[nodiscard]] std::vector<std::string> notes() const;

 private:
  struct Match {
    const Field& field;
    const data::Column& column;
    Tensor cells;                 ///< A view of the column, as f64.
    std::vector<int64_t> places;  ///< Of each of the column's categories among the field's.
  };
  static void encode(const Match& match, int64_t row, float* out);

  std::vector<Match> matches_;
  int64_t rows_, width_ = 0;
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

  /// [rows, input_size()], from a table that has the features' columns in any order.
  [[nodiscard]] Tensor inputs(const data::Table& table, std::span<const int64_t> rows) const;
  /// The inputs, with standardized targets [rows, targets] or with i64 classes [rows].
  [[nodiscard]] data::TensorDataset dataset(const data::Table& table, std::span<const int64_t> rows) const;
  /// The mean squared error or the cross-entropy.
  [[nodiscard]] Tensor loss(const Tensor& outputs, const Tensor& expected) const;
  /// As f64: the targets in their own units, or each class's probability.
  [[nodiscard]] Tensor decode(const Tensor& outputs) const;
};

}  // namespace gradus::train
