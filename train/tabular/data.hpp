#pragma once

#include <gradus/data/table/table.hpp>

namespace gradus::train {

enum class Task : std::uint8_t { regression, classification };

struct TabularOptions {
  std::vector<std::string> targets{};  ///< Names or numbers of columns; by default the last one.
  /// By default a target of text, or of a few whole numbers that each come several times, is classified.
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

/// The class that a cell of a classified target stands for: its text, or its number written out.
std::string class_label(const data::Column& column, double cell);

/// A text column's cell as an index of its categories, checked.
std::size_t category_index(const data::Column& column, double cell);

/// "passed over 2 title or empty lines"
std::string skipped_lines_note(const data::Table& table);

/// "column 'age'", or "column 3" for one with no name.
std::string describe(const data::Column& column);

}  // namespace gradus::train
