// Converts cells to values, or says what is wrong with one.
#include <gradus/data/table/rows.hpp>

#include <gradus/data/table/cells.hpp>
#include <gradus/lib/io/text.hpp>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>

namespace gradus::data::detail {
namespace {

using Kind = Column::Kind;

template <class T>
bool is_too_large(double value) {
  return std::abs(value) > std::numeric_limits<T>::max();
}

// From here on, T doesn't hold every integer.
template <class T>
constexpr double exact_limit = int64_t{1} << std::numeric_limits<T>::digits;

template <class T>
bool is_large_integer(double value) {
  return std::abs(value) >= exact_limit<T> && value == std::floor(value);
}

}  // namespace

RowConverter::RowConverter(Layout given) : layout(std::move(given)), scanner_(layout.separator) {
  for (const std::string& word : layout.options.missing) {
    if (const auto number = parse_number(word, word.find(',') == std::string::npos ? '.' : ','))
      missing_numbers_.push_back(*number);
  }
  for (const int64_t values : layout.sampled_values) states_.push_back({.is_known = values > 0});
}

void RowConverter::set_kind(int64_t column, Kind kind) {
  if (column < 0 || column >= std::ssize(states_))
    fail("TableReader: there is no column ", column, " among ", states_.size());
  layout.columns[column].kind = kind;
  states_[column].is_known = states_[column].is_chosen = true;
}

bool RowConverter::looks_like_row(const RecordScanner& record) const {
  return record.fits(layout.width) && std::ranges::all_of(layout.columns, [&](const Column& column) {
           const std::string_view cell = record.cells[column.position];
           return column.kind != Kind::number || is_missing(cell, layout.options.missing) ||
                  looks_like_number(cell);
         });
}

template <class T>
void RowConverter::convert(const RecordScanner& record, int64_t line, T* row) {
  if (!record.fits(layout.width)) layout.fail_ragged(line, record.cells.size());
  for (Column& column : layout.columns) {
    if (column.kind == Kind::ignored) continue;
    const std::string_view cell = record.cells[column.position];
    const std::optional<double> familiar = familiar_value(cell, column);
    const double value = familiar ? *familiar : new_value(cell, column, line);
    if (is_too_large<T>(value)) refuse(cell, column, line, join("is not a finite ", dtype_of<T>, " number"));
    if (is_large_integer<T>(value)) check_rounding<T>(value, cell, column, line);
    *row++ = static_cast<T>(value);
  }
}

// Refuses an integer that T can't tell from another one of its column.
template <class T>
void RowConverter::check_rounding(double value, std::string_view cell, const Column& column, int64_t line) {
  std::string digits;
  if (std::abs(value) < exact_limit<double>) {
    digits = join(static_cast<int64_t>(std::abs(value)));
  } else if (cell.find_first_of("eE") == std::string_view::npos) {
    std::ranges::copy_if(cell.substr(0, cell.find(layout.decimal.value_or('.'))), std::back_inserter(digits),
                         is_digit);
    digits.erase(0, digits.find_first_not_of('0'));
  } else {
    return;  // A measurement such as 6.02e23.
  }
  const std::string& other =
      states_[column.position].large_integers.try_emplace(static_cast<T>(value), digits).first->second;
  if (other == digits) return;
  refuse(cell, column, line,
         join("and ", value < 0 ? "-" : "", other, " would be the same ", dtype_of<T>, " number. ",
              std::abs(value) < exact_limit<double> ? "Read the table with .dtype = DType::f64"
                                                    : "Take the column as categories with --text",
              ", or leave the column out with --ignore"));
}

template <class T>
const char* RowConverter::convert_familiar(const char* line, T* row) const {
  const char separator = layout.separator;
  // '0' switches fractions off, since no digit follows a run of digits.
  const char decimal = layout.decimal == separator ? '0' : layout.decimal.value_or('0');
  const auto ends_cell = [=](const char* at) {
    return at != nullptr && (*at == separator || is_line_break(*at));
  };
  const char* at = line;
  bool is_blank = true;
  for (const Column& column : layout.columns) {
    if (column.position > 0 && *at++ != separator) return nullptr;
    while (*at == ' ') ++at;
    const ColumnState& state = states_[column.position];
    if (column.kind == Kind::number && state.is_known && !state.keeps_labels && missing_numbers_.empty()) {
      double value = 0;
      if (const char* end = read_plain_number(at, decimal, value);
          ends_cell(end) && !is_large_integer<T>(value)) {
        *row++ = static_cast<T>(value);
        at = end;
        is_blank = false;
        continue;
      }
    }
    std::string_view cell;
    at = scanner_.scan_simple_cell(at, cell);
    if (!ends_cell(at)) return nullptr;
    is_blank = is_blank && cell.empty();
    if (column.kind == Kind::ignored) continue;
    const std::optional<double> value = familiar_value(cell, column);
    if (!value || is_too_large<T>(*value) || is_large_integer<T>(*value)) return nullptr;
    *row++ = static_cast<T>(*value);
  }
  while (*at == separator) ++at;
  return is_line_break(*at) && !is_blank ? after_line_break(at) : nullptr;
}

template void RowConverter::convert(const RecordScanner&, int64_t, float*);
template void RowConverter::convert(const RecordScanner&, int64_t, double*);
template const char* RowConverter::convert_familiar(const char*, float*) const;
template const char* RowConverter::convert_familiar(const char*, double*) const;

std::optional<double> RowConverter::familiar_value(std::string_view cell, const Column& column) const {
  const ColumnState& state = states_[column.position];
  const bool has_categories = column.kind == Kind::text || state.keeps_labels;
  if (has_categories) {
    if (const auto known = state.codes.find(cell); known != state.codes.end()) return known->second;
  }
  const bool is_literal = state.keeps_labels && state.is_chosen && column.kind == Kind::text;
  if (is_literal ? cell.empty() || std::ranges::count(layout.options.missing, cell) > 0
                 : is_missing(cell, layout.options.missing))
    return std::numeric_limits<double>::quiet_NaN();
  if (has_categories || !state.is_known || (!layout.decimal && has_decimal_mark(cell))) return {};
  return number_in(cell);
}

std::optional<double> RowConverter::number_in(std::string_view cell) const {
  const std::optional<double> number = parse_number(cell, layout.decimal.value_or('.'));
  return number && std::ranges::count(missing_numbers_, *number) > 0
             ? std::numeric_limits<double>::quiet_NaN()
             : number;
}

double RowConverter::new_value(std::string_view cell, Column& column, int64_t line) {
  if (!std::exchange(states_[column.position].is_known, true) && !looks_like_number(cell))
    column.kind = Kind::text;
  if (column.kind == Kind::text) return new_category(cell, column, line);
  if (!layout.decimal) {
    DecimalVote vote;
    vote.add(cell);
    layout.decimal = vote.result(layout.separator);
  }
  const std::optional<double> number = number_in(cell);
  if (!number) refuse_word(cell, column, line);
  if (!layout.decimal && has_decimal_mark(cell)) {
    refuse(cell, column, line, "may be a fraction or thousands. Say which with --decimal . or --decimal ,");
  }
  if (!states_[column.position].keeps_labels || std::isnan(*number)) return *number;
  column.numbers.push_back(*number);
  return new_category(cell, column, line);
}

double RowConverter::new_category(std::string_view cell, Column& column, int64_t line) {
  constexpr int64_t max_categories = 1 << 24;  // As far as f32 counts.
  const int64_t code = std::ssize(column.categories);
  if (code == max_categories)
    refuse(cell, column, line, "is one category too many. Leave the column out with --ignore");
  if (decode_utf8(cell).bytes < cell.size())
    refuse(cell, column, line, "is not UTF-8; save the file as CSV UTF-8");
  ColumnState& state = states_[column.position];
  if (code == 0) state.first_word_line = line;
  state.codes.emplace(cell, code);
  column.categories.emplace_back(cell);
  return static_cast<double>(code);
}

std::vector<Column> RowConverter::finish() {
  for (Column& column : layout.columns) {
    // A column of numbers may have begun with nothing but a stray word.
    const std::vector<std::string>& texts = column.categories;
    const ColumnState& state = states_[column.position];
    if (!state.is_chosen && 2 * std::ranges::count_if(texts, looks_like_number) > std::ssize(texts) &&
        !looks_like_number(texts[0])) {
      refuse_word(texts[0], column, state.first_word_line);
    }
    if (!column.numbers.empty()) column.kind = Kind::text;
  }
  std::erase_if(layout.columns, [](const Column& column) { return column.kind == Kind::ignored; });
  return std::move(layout.columns);
}

void RowConverter::refuse_word(std::string_view cell, const Column& column, int64_t line) const {
  if (parse_number(cell, layout.decimal == ',' ? '.' : ',')) {
    refuse(cell, column, line,
           "has another decimal mark than the other numbers. Mend it, or choose one with --decimal");
  }
  const char* or_text =
      states_[column.position].is_chosen ? "" : ", or take the column as categories with --text";
  refuse(cell, column, line,
         join(looks_like_number(cell) ? "is not a plain number. Save the column without signs and units"
                                      : "is not a number. Mend it, or count it as no value with --missing",
              or_text));
}

void RowConverter::refuse(std::string_view cell, const Column& column, int64_t line,
                          std::string_view why) const {
  const std::string name = layout.has_header ? join(" (", in_quotes(column.name), ")") : "";
  layout.fail_at(line, ", column ", column.position + 1, name, ": ", in_quotes(cell), " ", why);
}

}  // namespace gradus::data::detail
