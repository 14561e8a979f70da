// From records to rows of values.
#pragma once

#include <gradus/data/table/layout.hpp>

#include <unordered_map>

namespace gradus::data::detail {

/// Turns cells into numbers, and learns the categories, kinds and decimal mark that the first rows left open.
class RowConverter {
 public:
  explicit RowConverter(Layout given);

  void set_kind(int64_t column, Column::Kind kind);
  void keep_labels(int64_t column) { states_.at(column).keeps_labels = true; }
  /// Whether a record has the table's width, and no word in a column of numbers.
  [[nodiscard]] bool looks_like_row(const RecordScanner& record) const;

  /// Converts any record, or names the cell that is wrong.
  template <class T>
  void convert(const RecordScanner& record, int64_t line, T* row);

  /// The short cut for a line that holds nothing new or unusual, which several threads may take at once.
  /// Returns where the next line starts, or null if this one needs convert().
  template <class T>
  const char* convert_familiar(const char* line, T* row) const;

  /// The columns that were read, after the checks that need all rows.
  std::vector<Column> finish();

  Layout layout;

 private:
  struct TextHash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  struct ColumnState {
    bool is_known = false;   ///< A value or the caller has told its kind.
    bool is_chosen = false;  ///< The caller has.
    bool keeps_labels = false;
    int64_t first_word_line = 0;
    std::unordered_map<std::string, int64_t, TextHash, std::equal_to<>> codes{};
    /// The digits of each integer that may have been rounded, by the value that it was given.
    std::unordered_map<double, std::string> large_integers{};
  };

  [[nodiscard]] std::optional<double> familiar_value(std::string_view cell, const Column& column) const;
  [[nodiscard]] std::optional<double> number_in(std::string_view cell) const;
  double new_value(std::string_view cell, Column& column, int64_t line);
  double new_category(std::string_view cell, Column& column, int64_t line);
  template <class T>
  void check_rounding(double value, std::string_view cell, const Column& column, int64_t line);
  [[noreturn]] void refuse_word(std::string_view cell, const Column& column, int64_t line) const;
  [[noreturn]] void refuse(std::string_view cell, const Column& column, int64_t line,
                           std::string_view why) const;

  RecordScanner scanner_;
  std::vector<double> missing_numbers_;  // Such as -999, however a cell spells it.
  std::vector<ColumnState> states_;
};

}  // namespace gradus::data::detail
