// Delimited text as a table of numbers and categories.
#pragma once

#include <gradus/autograd/tensor.hpp>

#include <memory>
#include <optional>
#include <string>

namespace gradus::data {

/// What is left open is worked out from the file. Each field up to `ignore` is also an option of the `gradus`
/// command, and errors call it by that name (--separator). Columns are given by name, or by number from 1.
struct TableOptions {
  std::optional<char> separator{};  ///< ' ' stands for any run of spaces and tabs.
  std::optional<char> decimal{};    ///< '.' or ','.
  std::optional<bool> header{};
  std::optional<int64_t> skip{};  ///< The lines above the header, or above the first row if there is none.
  /// Words for "no value", besides an empty cell, NA, N/A, NaN, null and ?.
  std::vector<std::string> missing{};
  std::vector<std::string> text{};    ///< Columns of categories, even if they look like numbers.
  std::vector<std::string> ignore{};  ///< Columns to leave out.
  DType dtype = DType::f32;
  /// Whether a quoted cell may span lines. By default it may, unless those lines look like rows. An option of
  /// the command too.
  std::optional<bool> multiline{};
  /// Whether a line of nothing but separators is a row of missing cells, or is passed over.
  bool keep_empty_rows = false;
};

struct Column {
  enum class Kind : std::uint8_t { number, text, ignored };

  std::string name{};    ///< Its number, if the file gives it none.
  int64_t position = 0;  ///< In the file, from 0.
  Kind kind = Kind::number;
  std::vector<std::string> categories{};  ///< Of a text column, in the order in which they first appear.
  int64_t missing = 0;                    ///< How many cells have no value.
  std::vector<double> numbers{};          ///< The value of each category, if they are numbers kept as labels.

  [[nodiscard]] bool is_named() const { return name != join(position + 1); }
};

/// The index of the column with each name, in any case or spacing. A name that fits several is an Error.
std::vector<std::optional<int64_t>> find_columns(std::span<const Column> columns,
                                                 std::span<const std::string> names);
/// The same for one name or number that a user gave; the Error for an unknown one lists the columns.
int64_t column_index(std::span<const Column> columns, std::string_view name);
/// The same for several, each once. "a,b" stands for two columns, unless one has that name.
std::vector<int64_t> column_indices(std::span<const Column> columns, std::span<const std::string> names);

struct Table {
  std::vector<Column> columns;  ///< Without the ignored ones.
  /// [rows, columns]. A text cell holds the index of its category, and a missing one NaN.
  Tensor values;
  int64_t skipped_lines = 0;  ///< The titles and empty lines that were passed over.

  [[nodiscard]] int64_t rows() const { return values.size(0); }
  /// A view of one column's values.
  [[nodiscard]] Tensor column(std::string_view name) const {
    return values.select(1, column_index(columns, name));
  }
};

/// Reads delimited UTF-8 text, gzipped or not, as people save it. What it can't tell for sure is an Error
/// that names the line, the column and the option that settles it.
Table read_table(const std::string& path, const TableOptions& options = {});

/// read_table() in two steps, for a caller who must see the columns before saying how to read them.
class TableReader {
 public:
  explicit TableReader(const std::string& path, const TableOptions& options = {});
  ~TableReader();

  [[nodiscard]] bool has_header() const;
  /// Whether the rows end in empty cells that were not counted as columns.
  [[nodiscard]] bool has_empty_tail() const;
  /// All of the file's columns, with the kinds that its first rows suggest. read() takes them.
  [[nodiscard]] const std::vector<Column>& columns() const;
  void set_kind(int64_t column, Column::Kind kind);
  /// How many different values a column has in the first rows.
  [[nodiscard]] int64_t sampled_values(int64_t column) const;
  /// Keeps a column's cells as they are typed. Numbers become categories, so that 042 and 42 differ. In a
  /// column that was set to text, NA and the like are categories too.
  void keep_labels(int64_t column);
  /// Reads the rows, once only.
  Table read();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gradus::data
