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
  std::vector<int64_t> distinct{};  ///< Values of each column in those rows. With none, its kind is open.
  int64_t skipped_lines = 0;        ///< Above the header, or above the first row.
};

/// Moves `window` on to the first row of values.
Layout find_layout(LineWindow& window, const std::string& path, const TableOptions& options);

/// The Error for a record of the wrong width.
[[noreturn]] void fail_ragged(const std::string& path, int64_t line, std::size_t cells, std::size_t width,
                              char separator, std::string_view hint = {});

}  // namespace gradus::data::detail
