// TableReader: takes a file's rows a window at a time, on several threads.
#include <gradus/data/table/table.hpp>

#include <gradus/data/table/rows.hpp>
#include <gradus/lib/file.hpp>
#include <gradus/lib/io/text.hpp>
#include <gradus/lib/runtime/parallel.hpp>

#include <algorithm>
#include <cmath>
#include <cstdlib>

namespace gradus::data {
namespace {

// Rows of values. realloc() moves large blocks by remapping them, so growing never holds the rows twice.
template <class T>
class GrowingRows {
 public:
  explicit GrowingRows(int64_t width) : width_(width) {}

  [[nodiscard]] int64_t size() const { return rows_; }
  // Room for the next rows, which add() keeps.
  T* next(int64_t count = 1) {
    if (rows_ + count > room_) resize(rows_ + rows_ / 2 + count);
    return values_.get() + rows_ * width_;
  }
  void add(int64_t count = 1) { rows_ += count; }
  void take_all(GrowingRows& other) {
    if (other.rows_ > 0) std::copy_n(other.values_.get(), other.rows_ * width_, next(other.rows_));
    add(std::exchange(other.rows_, 0));
  }
  void clear() { rows_ = 0; }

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

constexpr int pieces_per_window = 16;  // The most threads that share a window.

// Reads a window at a time. Threads first convert the familiar lines at the start of each piece of it. A
// piece may start inside a quoted cell, so its rows count only if the ordinary pass arrives exactly there.
template <class T>
class RowReader {
 public:
  RowReader(detail::LineWindow& window, detail::RowConverter& converter, int64_t width)
      : window_(window), converter_(converter), rows_(width) {
    for (int i = 0; i < pieces_per_window; ++i) pieces_.push_back({GrowingRows<T>(width)});
  }

  Table read() {
    for (bool more = true; more;) {
      const bool is_complete = read_window();
      more = window_.extend();
      if (!more && !is_complete)
        layout_.fail_at(window_.line(), ", column ", record_.cells.size() + 1,
                        ": a quote is never closed. If it is part of the text, add --no-multiline");
    }
    if (rows_.size() == 0) fail(layout_.path, " has a header but no rows");
    Table table{converter_.finish(), rows_.finish(), skipped_lines_};
    const T* cell = table.values.values<T>().data();
    for (int64_t row = 0; row < rows_.size(); ++row) {
      for (Column& column : table.columns) column.missing += std::isnan(*cell++) ? 1 : 0;
    }
    return table;
  }

 private:
  struct alignas(pool::alignment) Piece {
    GrowingRows<T> rows;
    const char *start = nullptr, *stop = nullptr;
  };

  // Converts lines until one isn't familiar, and returns where that starts.
  const char* convert_familiar(const char* at, const char* end, GrowingRows<T>& rows) const {
    for (const char* next = nullptr;
         at < end && (next = converter_.convert_familiar(at, rows.next())) != nullptr; at = next) {
      rows.add();
    }
    return at;
  }

  // False if the window ends inside a quoted cell.
  bool read_window() {
    const std::string_view text = window_.text();
    const char* const end = text.data() + text.size();
    const int64_t count = get_num_threads() > 1 && std::ssize(text) > parallel_work ? std::ssize(pieces_) : 0;
    const auto line_after = [&](int64_t piece) {
      if (piece == 0 || piece == count) return piece == 0 ? text.data() : end;
      return detail::after_line_break(
          std::find_if(text.data() + std::ssize(text) * piece / count, end, detail::is_line_break));
    };
    parallel_for(count, std::ssize(text), [&](int64_t i) {
      Piece& piece = pieces_[i];
      piece.rows.clear();
      piece.start = line_after(i);
      piece.stop = convert_familiar(piece.start, line_after(i + 1), piece.rows);
    });

    for (Piece& piece : std::span(pieces_).first(count)) {
      if (!read_up_to(piece.start)) return false;
      if (window_.text().data() != piece.start) continue;
      window_.consume(piece.stop - piece.start, piece.rows.size());
      rows_.take_all(piece.rows);
    }
    return read_up_to(end);
  }

  bool read_up_to(const char* end) {
    while (true) {
      const int64_t before = rows_.size();
      const char* const start = window_.text().data();
      const char* const stop = convert_familiar(start, end, rows_);
      window_.consume(stop - start, rows_.size() - before);
      if (stop >= end) return true;
      if (!record_.scan(window_.text())) return false;
      if (record_.lines > 1 && !layout_.options.multiline) check_quotes();
      add_record();
      window_.consume(record_.bytes, record_.lines);
    }
  }

  [[nodiscard]] std::string_view record_text() const { return window_.text().substr(0, record_.bytes); }

  void add_record() {
    if (record_.is_blank()) {
      // A lone "" is how a table of one column says that a cell is missing.
      const bool is_lone_cell = record_.cells.size() == 1;
      if (is_lone_cell ? record_text().find('"') == std::string_view::npos
                       : !layout_.options.keep_empty_rows) {
        ++skipped_lines_;
        return;
      }
      record_.cells.resize(layout_.width);
    }
    converter_.convert(record_, window_.line(), rows_.next());
    rows_.add();
  }

  // Two stray quotes make one cell of all the rows between them. The sign is that the record's first and last
  // lines are rows by themselves.
  void check_quotes() {
    const std::string_view text = record_text();
    detail::RecordScanner line(layout_.separator, false);
    line.scan(text.substr(text.find_last_of("\r\n", text.find_last_not_of("\r\n")) + 1));
    if (!converter_.looks_like_row(line)) return;
    line.scan(text);
    if (!converter_.looks_like_row(line)) return;
    if (std::ranges::count(line.cells, "\"") == 0 || line.cells.size() == 1) {
      layout_.fail_at(
          window_.line(), ": a quoted cell runs on to line ", window_.line() + record_.lines - 1,
          ", but these lines look like rows. Say which they are with --multiline or --no-multiline");
    }
    record_ = std::move(line);  // A ditto mark: this file's quotes don't span lines.
  }

  detail::LineWindow& window_;
  detail::RowConverter& converter_;
  const detail::Layout& layout_ = converter_.layout;
  detail::RecordScanner record_ = layout_.scanner();
  int64_t skipped_lines_ = layout_.skipped_lines;
  GrowingRows<T> rows_;
  std::vector<Piece> pieces_;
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

struct TableReader::State {
  State(const std::string& path, const TableOptions& options)
      : window(path), converter(find_layout(window, path, options)) {}

  detail::LineWindow window;
  detail::RowConverter converter;
  bool was_read = false;
};

TableReader::TableReader(const std::string& path, const TableOptions& options)
    : state_(std::make_unique<State>(path, checked(options))) {
  with_path(path, [&] {
    for (const int64_t column : column_indices(columns(), options.text)) set_kind(column, Column::Kind::text);
    for (const int64_t column : column_indices(columns(), options.ignore))
      set_kind(column, Column::Kind::ignored);
  });
}

TableReader::~TableReader() = default;
bool TableReader::has_header() const { return state_->converter.layout.has_header; }
bool TableReader::has_empty_tail() const { return state_->converter.layout.has_empty_tail; }
const std::vector<Column>& TableReader::columns() const { return state_->converter.layout.columns; }
void TableReader::set_kind(int64_t column, Column::Kind kind) { state_->converter.set_kind(column, kind); }
int64_t TableReader::sampled_values(int64_t column) const {
  return state_->converter.layout.sampled_values.at(column);
}
void TableReader::keep_labels(int64_t column) { state_->converter.keep_labels(column); }

Table TableReader::read() {
  const detail::Layout& layout = state_->converter.layout;
  if (std::exchange(state_->was_read, true)) fail("TableReader: ", layout.path, " has been read already");
  const int64_t width =
      std::ssize(columns()) - std::ranges::count(columns(), Column::Kind::ignored, &Column::kind);
  return with_real_type(layout.options.dtype, [&]<class T>(T) {
    return RowReader<T>(state_->window, state_->converter, width).read();
  });
}

Table read_table(const std::string& path, const TableOptions& options) {
  return TableReader(path, options).read();
}

}  // namespace gradus::data
