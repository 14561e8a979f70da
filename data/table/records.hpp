// From a file's bytes to records of cells.
#pragma once

#include <gradus/lib/file.hpp>

#include <array>
#include <deque>
#include <vector>

namespace gradus::data::detail {

inline constexpr std::int64_t max_record_bytes = 64 << 20;
inline constexpr std::size_t max_columns = 1'000'000;

constexpr bool is_line_break(char c) { return c == '\n' || c == '\r'; }

/// Past the LF, CR or CRLF at `text`.
inline const char* after_line_break(const char* text) {
  return text + (text[0] == '\r' && text[1] == '\n' ? 2 : 1);
}

/// A window of complete lines that moves through a file.
class LineWindow {
 public:
  explicit LineWindow(const std::string& path);

  /// Empty, or ends with a line break.
  [[nodiscard]] std::string_view text() const { return {buffer_.data() + begin_, end_ - begin_}; }
  /// The number of the line with which text() begins.
  [[nodiscard]] std::int64_t line() const { return line_; }
  void consume(std::size_t bytes, std::int64_t lines) {
    begin_ += bytes;
    line_ += lines;
  }
  void skip_lines(std::int64_t count);
  /// Adds lines to the end of text(), unless the file has no more.
  bool extend();

 private:
  std::string path_;
  InputStream file_;
  std::string buffer_;
  std::size_t begin_ = 0, end_ = 0;
  std::int64_t line_ = 1;
};

/// Cuts a record into cells, without their quotes and the spaces around them.
class RecordScanner {
 public:
  /// Without `multiline`, a quote that its line doesn't close is ordinary text.
  explicit RecordScanner(char separator, bool multiline = true);

  /// Scans the first record of a text that ends with a line break. False if a quote is still open at the end.
  bool scan(std::string_view text);
  /// Whether all cells are empty.
  [[nodiscard]] bool is_blank() const;
  /// Whether there are `width` cells, not counting empty ones after those.
  [[nodiscard]] bool fits(std::size_t width) const;
  /// Scans a cell with no padding, inner quote or line break, and returns its end; null for any other cell.
  const char* scan_simple_cell(const char* text, std::string_view& cell) const;

  std::vector<std::string_view> cells;  ///< Until the next scan. At most max_columns + 1 are kept.
  std::size_t bytes = 0;
  std::int64_t lines = 0;

 private:
  [[nodiscard]] const char* after_padding(const char* text) const;
  [[nodiscard]] bool ends_cell(char c) const { return ends_cell_[static_cast<unsigned char>(c)]; }
  std::string_view unquoted(std::string_view inside);

  char separator_;
  bool multiline_;
  std::array<bool, 256> ends_cell_{};
  std::deque<std::string> unescaped_;
};

}  // namespace gradus::data::detail
