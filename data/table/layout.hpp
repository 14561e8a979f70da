#pragma once

#include <gradus/data/table/records.hpp>
#include <gradus/data/table/table.hpp>

namespace gradus::data::detail {

/// What the first rows of a file say about it.
struct Layout {
  char separator = ',';
  std::optional<char> decimal{};
  bool has_header = false, has_empty_tail = false;
  std::vector<Column> columns{};
  std::vector<bool> seen{};  ///< Whether those rows have a value in the column, and so tell its kind.
};

/// Moves `window` on to the first row of values.
Layout find_layout(LineWindow& window, const std::string& path, const TableOptions& options);

/// The Error for a record of the wrong width.
[[noreturn]] void fail_ragged(const std::string& path, int64_t line, std::size_t cells, std::size_t width,
                              char separator);

}  // namespace gradus::data::detail
