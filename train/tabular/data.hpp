// A table prepared for learning: its targets, features and usable rows.
#pragma once

#include <gradus/data/table/table.hpp>

namespace gradus::train {

enum class Task : std::uint8_t { regression, classification };

struct TabularOptions {
  std::vector<std::string> targets{};  ///< Names or numbers of columns; by default the last one.
  /// By default a target of text, or of a few integers that each come several times, is classified.
  std::optional<Task> task{};
};

/// What a model remembers of the file that it learned from, to read others like it.
struct TableSource {
  bool has_header = true;
  int64_t columns = 0;  ///< The ignored ones too.
  std::vector<std::string> missing{};
};

/// A table, and what is to be learned from it.
struct TabularData {
  data::Table table;
  TableSource source{};
  Task task = Task::regression;
  std::vector<int64_t> features{}, targets{};  ///< Indices of the table's columns.
  std::vector<int64_t> rows{};                 ///< Those in which no target is missing.
  std::vector<std::string> notes{};            ///< For the user: what is missing, and what was left out.

  static TabularData read(const std::string& path, const TabularOptions& options = {},
                          data::TableOptions format = {});
  static TabularData from(data::Table table, const TabularOptions& options = {});
};

/// Deals `rows` at random into parts of about the given fractions, none of them empty. A classification's
/// parts each get their share of every class, and the first has every class.
std::vector<std::vector<int64_t>> split_rows(const TabularData& data, const std::vector<double>& fractions,
                                             std::uint64_t seed);

/// A column's cells in the given rows.
std::vector<double> cells_of(const data::Table& table, int64_t column, std::span<const int64_t> rows);
/// The different values among cells, in ascending order and without NaN.
std::vector<double> distinct(std::vector<double> cells);
/// Whether there are two, without the cost of sorting.
bool varies(std::vector<double> cells);

/// The class that a cell of a classified target stands for: its text, or its number written out.
std::string class_label(const data::Column& column, double cell);

/// A text column's cell as an index of its categories, checked.
std::size_t category_index(const data::Column& column, double cell);

/// Adds a note on the lines that were passed over, if there are any.
void note_skipped_lines(const data::Table& table, std::vector<std::string>& notes);

/// "column 'age'", or "column 3" for one with no name.
std::string describe(const data::Column& column);

}  // namespace gradus::train
