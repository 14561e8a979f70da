// How a file is laid out: its separator, titles, header and columns.
#pragma once

#include <gradus/data/table/records.hpp>
#include <gradus/data/table/table.hpp>

namespace gradus::data::detail {

/// What the caller and the first rows of a file say about it.
struct Layout {
  std::string path;
  TableOptions options;
  char separator = ',';
  std::optional<char> decimal{};
  bool has_header = false, has_empty_tail = false;
  std::size_t width = 0;
  std::vector<Column> columns{};
  std::vector<int64_t> sampled_values{};  ///< Different ones in each column. With none, its kind is open.
  int64_t skipped_lines = 0;              ///< Above the header, or above the first row.

  [[nodiscard]] RecordScanner scanner() const {
    return RecordScanner(separator, options.multiline.value_or(true));
  }
  /// Throws an Error that starts with the file and the line.
  template <class... Parts>
  [[noreturn]] void fail_at(int64_t line, const Parts&... parts) const {
    fail(path, ", line ", line, parts...);
  }
  /// The same for a record of the wrong width.
  [[noreturn]] void fail_ragged(int64_t line, std::size_t cells, std::string_view hint = {}) const;
};

/// Moves `window` on to the first row of values.
Layout find_layout(LineWindow& window, const std::string& path, const TableOptions& options);

}  // namespace gradus::data::detail
