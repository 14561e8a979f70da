// Lays out a table for a terminal or as CSV.

#include <gradus/apps/support/table.hpp>

#include <algorithm>
#include <charconv>

#include <gradus/apps/support/text.hpp>

namespace gradus::apps {
namespace {

std::size_t length_of_leading_number(const std::string& text) {
  double number = 0;
  return std::from_chars(text.data(), text.data() + text.size(), number).ptr - text.data();
}

std::string csv_cell(std::string text) {
  if (is_formula(text)) text.insert(0, "'");
  if (text.find_first_of(",\"\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

/// The header and each row as a line of `format(cell, column)`.
template <class Format>
std::string table_lines(const Table& table, const Format& format) {
  std::string text;
  for (std::size_t line = 0; line <= table.rows.size(); ++line) {
    for (std::size_t column = 0; column < table.header.size(); ++column) {
      text += format(line == 0 ? table.header[column] : table.cell(line - 1, column), column);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

}  // namespace

bool is_formula(const std::string& text) {
  if (text.size() < 2 || length_of_leading_number(text) == text.size()) return false;
  if (text.find_first_of("=\t\r") == 0) return true;
  // Labels such as +1, -ve, ++ and @home compute nothing.
  return text.find_first_of("+-@") == 0 &&
         text.find_first_of("+-*/^&=<>(|!", text.find_first_not_of("+-/", 1)) != std::string::npos;
}

const std::string& Table::cell(std::size_t row, std::size_t column) const {
  static const std::string empty;
  return column < rows[row].size() ? rows[row][column] : empty;
}

bool Table::is_numeric(std::size_t column) const {
  int majority = 0;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    if (const std::string& text = cell(row, column); !text.empty()) {
      majority += length_of_leading_number(text) > 0 ? 1 : -1;
    }
  }
  return majority >= 0;
}

std::string to_string(const Table& table) {
  std::vector<std::size_t> widths;
  std::vector<bool> numeric;
  for (std::size_t column = 0; column < table.header.size(); ++column) {
    std::size_t width = display_width(table.header[column]);
    for (std::size_t row = 0; row < table.rows.size(); ++row) {
      width = std::max(width, display_width(table.cell(row, column)));
    }
    widths.push_back(width);
    numeric.push_back(table.is_numeric(column));
  }
  return table_lines(table, [&](const std::string& text, std::size_t column) {
    const std::string padding(widths[column] - display_width(text), ' ');
    return (numeric[column] ? padding + printable(text) : printable(text) + padding) + "  ";
  });
}

std::string to_csv(const Table& table) {
  return table_lines(table, [](const std::string& text, std::size_t column) {
    return (column == 0 ? "" : ",") + csv_cell(text);
  });
}

}  // namespace gradus::apps
