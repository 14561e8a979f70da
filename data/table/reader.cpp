#include <gradus/data/table.hpp>

#include <gradus/data/table/cells.hpp>
#include <gradus/data/table/layout.hpp>
#include <gradus/lib/text.hpp>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <unordered_map>

namespace gradus::data {
namespace {

using Kind = Column::Kind;

constexpr char no_decimal = '0';  // For read_plain_number(): no digit follows a run of digits.

// Rows of values. realloc() moves large blocks by remapping them, so growing never holds the rows twice.
template <class T>
class GrowingRows {
 public:
  explicit GrowingRows(int64_t width) : width_(width) {}

  // Room for the next row, which add() keeps.
  T* next() {
    if (rows_ == room_) resize(room_ + room_ / 2 + 1);
    return values_.get() + rows_ * width_;
  }
  void add() { ++rows_; }

  Tensor finish() {
    resize(rows_);
    const std::shared_ptr<T> owner = std::move(values_);
    return Tensor(Array::borrow(owner.get(), {rows_, width_}, {width_, 1}, dtype_of<T>, owner));
  }

 private:
  void resize(int64_t rows) {
    T* const old = values_.release();
    T* const moved = static_cast<T*>(std::realloc(old, std::max<int64_t>(rows * width_, 1) * sizeof(T)));
    values_.reset(moved != nullptr ? moved : old);
    if (moved == nullptr) fail("read_table: out of memory after ", rows_, " rows of ", width_, " columns");
    room_ = rows;
  }

  int64_t width_, rows_ = 0, room_ = 0;
  std::unique_ptr<T, void (*)(void*)> values_{nullptr, std::free};
};

struct TextHash : std::hash<std::string_view> {
  using is_transparent = void;
};

struct ColumnState {
  bool is_known = false;   // A value or the caller has told its kind.
  bool is_chosen = false;  // The caller has.
  int64_t first_word_line = 0;
  std::unordered_map<std::string, int64_t, TextHash, std::equal_to<>> codes{};
};

TableOptions checked(const TableOptions& options) {
  if (!is_real(options.dtype)) fail("read_table: dtype must be f32 or f64, got ", options.dtype);
  if (options.decimal && options.decimal != '.' && options.decimal != ',')
    fail("read_table: decimal must be '.' or ','");
  if (options.skip.value_or(0) < 0) fail("read_table: skip must not be negative, got ", *options.skip);
  const char separator = options.separator.value_or(',');
  if (std::string_view("\t ,;:|!#&*/=@\\^_~\1\37").find(separator) == std::string_view::npos) {
    fail("read_table: ", in_quotes({&separator, 1}), " can't separate cells");
  }
  return options;
}

}  // namespace

class TableReader::State {
 public:
  State(const std::string& path, const TableOptions& options)
      : path_(path),
        options_(checked(options)),
        window_(path),
        layout_(find_layout(window_, path, options_)) {
    for (const bool seen : layout_.seen) states_.push_back({.is_known = seen});
    try {
      for (const int64_t column : column_indices(layout_.columns, options.text)) set_kind(column, Kind::text);
      for (const int64_t column : column_indices(layout_.columns, options.ignore))
        set_kind(column, Kind::ignored);
    } catch (const Error& error) {
      fail(path, ": ", error.what());
    }
  }

  [[nodiscard]] const detail::Layout& layout() const { return layout_; }

  void set_kind(int64_t column, Kind kind) {
    if (column < 0 || column >= std::ssize(states_))
      fail("TableReader: there is no column ", column, " among ", states_.size());
    layout_.columns[column].kind = kind;
    states_[column].is_known = states_[column].is_chosen = true;
  }

  Table read() {
    if (std::exchange(was_read_, true)) fail("TableReader: ", path_, " has been read already");
    Table table;
    table.values = with_real_type(options_.dtype, [&]<class T>(T) { return read_rows<T>(); });
    if (table.rows() == 0) fail(path_, " has a header but no rows");
    for (const Column& column : layout_.columns) {
      if (column.kind == Kind::text) check_is_text(column);
      if (column.kind != Kind::ignored) table.columns.push_back(column);
    }
    return table;
  }

 private:
  template <class T>
  Tensor read_rows() {
    const std::vector<Column>& columns = layout_.columns;
    GrowingRows<T> rows(std::ssize(columns) - std::ranges::count(columns, Kind::ignored, &Column::kind));
    detail::RecordScanner record(layout_.separator);
    const bool all_numbers =
        std::ranges::count(columns, Kind::number, &Column::kind) == std::ssize(columns) &&
        std::ranges::all_of(states_, &ColumnState::is_known) && numbers_are_values_;
    while (!window_.text().empty() || window_.extend()) {
      if (all_numbers && read_plain_row(rows.next())) {
        rows.add();
        continue;
      }
      while (!record.scan(window_.text())) {
        if (!window_.extend())
          fail(path_, ", line ", window_.line(), ", column ", record.cells.size() + 1,
               ": a quote is never closed");
      }
      if (!record.is_blank()) {
        convert_row(record.cells, rows.next());
        rows.add();
      }
      window_.consume(record.bytes, record.lines);
    }
    return rows.finish();
  }

  // The short cut for a line of plain numbers, which finds the cells and reads them in one pass.
  template <class T>
  bool read_plain_row(T* row) {
    const char separator = layout_.separator;
    const char decimal = layout_.decimal == separator ? no_decimal : layout_.decimal.value_or(no_decimal);
    const char* const start = window_.text().data();
    const char* at = start;
    for (std::size_t left = states_.size(); left-- > 0;) {
      while (*at == ' ') ++at;
      double value = 0;
      at = detail::read_plain_number(at, decimal, value);
      if (at == nullptr || (left > 0 ? *at++ != separator : !detail::is_line_break(*at))) return false;
      *row++ = static_cast<T>(value);
    }
    window_.consume(detail::after_line_break(at) - start, 1);
    return true;
  }

  template <class T>
  void convert_row(std::span<const std::string_view> cells, T* row) {
    const std::size_t width = layout_.columns.size();
    if (cells.size() < width || !std::ranges::all_of(cells.subspan(width), &std::string_view::empty)) {
      detail::fail_ragged(path_, window_.line(), cells.size(), width, layout_.separator);
    }
    for (Column& column : layout_.columns) {
      if (column.kind == Kind::ignored) continue;
      const std::string_view cell = cells[column.position];
      const double value = value_of(cell, column);
      if (std::abs(value) > std::numeric_limits<T>::max())
        refuse(column, window_.line(), cell, "is not a finite ", dtype_of<T>, " number");
      *row++ = static_cast<T>(value);
    }
  }

  double value_of(std::string_view cell, Column& column) {
    ColumnState& state = states_[column.position];
    if (column.kind == Kind::text) {
      if (const auto known = state.codes.find(cell); known != state.codes.end())
        return static_cast<double>(known->second);
    } else if (double value = 0; state.is_known && numbers_are_values_ && !cell.empty() &&
                                 detail::read_plain_number(cell.data(), layout_.decimal.value_or(no_decimal),
                                                           value) == cell.data() + cell.size()) {
      return value;
    }
    if (detail::is_missing(cell, options_.missing)) {
      ++column.missing;
      return std::numeric_limits<double>::quiet_NaN();
    }
    if (!std::exchange(state.is_known, true) && !detail::looks_like_number(cell)) column.kind = Kind::text;
    return column.kind == Kind::text ? add_category(cell, column) : number_of(cell, column);
  }

  double number_of(std::string_view cell, const Column& column) {
    if (!layout_.decimal && cell.find_first_of(".,") != std::string_view::npos) {
      detail::DecimalVote vote;
      vote.add(cell);
      layout_.decimal = vote.result(layout_.separator);
      if (!layout_.decimal && detail::parse_number(cell, '.')) {
        refuse(column, window_.line(), cell,
               "may be a fraction or thousands. Say which with --decimal . or --decimal ,");
      }
    }
    if (const auto number = detail::parse_number(cell, layout_.decimal.value_or('.'))) return *number;
    refuse_word(column, window_.line(), cell);
  }

  double add_category(std::string_view cell, Column& column) {
    constexpr int64_t max_categories = 1 << 24;  // As far as f32 counts.
    const int64_t code = std::ssize(column.categories);
    if (code == max_categories)
      refuse(column, window_.line(), cell, "is one category too many. Leave the column out with --ignore");
    if (decode_utf8(cell).bytes < cell.size())
      refuse(column, window_.line(), cell, "is not UTF-8; save the file as CSV UTF-8");
    ColumnState& state = states_[column.position];
    if (code == 0) state.first_word_line = window_.line();
    state.codes.emplace(cell, code);
    column.categories.emplace_back(cell);
    return static_cast<double>(code);
  }

  // A column of numbers may have begun with nothing but a stray word.
  void check_is_text(const Column& column) const {
    const ColumnState& state = states_[column.position];
    if (state.is_chosen || column.categories.empty() || detail::looks_like_number(column.categories.front()))
      return;
    if (2 * std::ranges::count_if(column.categories, detail::looks_like_number) >
        std::ssize(column.categories)) {
      refuse_word(column, state.first_word_line, column.categories.front());
    }
  }

  [[noreturn]] void refuse_word(const Column& column, int64_t line, std::string_view cell) const {
    const char other = layout_.decimal == ',' ? '.' : ',';
    if (detail::parse_number(cell, other)) {
      refuse(column, line, cell,
             "has another decimal mark than the other numbers. Mend it, or choose one with --decimal");
    }
    if (detail::looks_like_number(cell))
      refuse(column, line, cell, "is not a plain number. Save the column without signs and units");
    refuse(column, line, cell, "is not a number. Mend it, or count it as no value with --missing",
           states_[column.position].is_chosen ? "" : ", or take the column as categories with --text");
  }

  template <class... Parts>
  [[noreturn]] void refuse(const Column& column, int64_t line, std::string_view cell,
                           const Parts&... parts) const {
    fail(path_, ", line ", line, ", column ", column.position + 1,
         layout_.has_header ? join(" (", in_quotes(column.name), ")") : "", ": ", in_quotes(cell), " ",
         parts...);
  }

  std::string path_;
  TableOptions options_;
  detail::LineWindow window_;
  detail::Layout layout_;
  std::vector<ColumnState> states_;
  // Whether no number, such as -999, stands for a missing value.
  bool numbers_are_values_ = std::ranges::none_of(options_.missing, detail::looks_like_number);
  bool was_read_ = false;
};

TableReader::TableReader(const std::string& path, const TableOptions& options)
    : state_(std::make_unique<State>(path, options)) {}
TableReader::~TableReader() = default;
bool TableReader::has_header() const { return state_->layout().has_header; }
const std::vector<Column>& TableReader::columns() const { return state_->layout().columns; }
void TableReader::set_kind(int64_t column, Column::Kind kind) { state_->set_kind(column, kind); }
Table TableReader::read() { return state_->read(); }

Table read_table(const std::string& path, const TableOptions& options) {
  return TableReader(path, options).read();
}

}  // namespace gradus::data
