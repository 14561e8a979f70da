// A table of results.

#pragma once

#include <string>
#include <vector>

namespace gradus::apps {

/// Rows of text under a header, for a terminal, a CSV file or a Report. A short row ends in empty cells.
struct Table {
  std::vector<std::string> header;
  std::vector<std::vector<std::string>> rows{};

  /// Whether most of a column's cells begin with a number. Such a column is aligned to the right.
  [[nodiscard]] bool is_numeric(std::size_t column) const;
  /// A row's cell, or an empty one past its end.
  [[nodiscard]] const std::string& cell(std::size_t row, std::size_t column) const;
};

/// Aligned columns, one line a row.
std::string to_string(const Table& table);

/// A cell that a spreadsheet would take for a formula gets a leading apostrophe.
std::string to_csv(const Table& table);

/// Whether a spreadsheet would compute something from a cell with this text.
bool is_formula(const std::string& text);

}  // namespace gradus::apps
