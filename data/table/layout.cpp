// Works out a file's layout from its first records.
#include <gradus/data/table/layout.hpp>

#include <gradus/data/table/cells.hpp>
#include <gradus/lib/io/text.hpp>

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_set>

namespace gradus::data::detail {
namespace {

// How many records decide the separator, and how many the rest of the layout.
constexpr std::size_t separator_records = 100, layout_records = 1000;
constexpr int64_t min_sampled_lines = 32;  // However long they are.

struct SampledCell {
  enum class Look : std::uint8_t { missing, number, word };
  std::string text;
  Look look;
};
using Look = SampledCell::Look;

struct Record {
  std::vector<SampledCell> cells{};
  int64_t line = 0;
  std::size_t offset = 0;
  bool blank_follows = false;
  std::size_t numbers = 0, words = 0;
  std::size_t used = 0;  // Up to the last cell that isn't empty.

  [[nodiscard]] bool fits(std::size_t width) const { return used <= width && width <= cells.size(); }
  [[nodiscard]] bool is_sparse(std::size_t width) const { return 2 * (numbers + words) <= width; }
};
using Records = std::span<const Record>;

// The first records that aren't blank.
std::vector<Record> sample_records(const LineWindow& window, char separator, std::size_t count,
                                   const TableOptions& options) {
  constexpr std::size_t enough_cells = 200'000, enough_records = 4;
  std::vector<Record> records;
  RecordScanner scanner(separator, options.multiline.value_or(true));
  int64_t line = window.line();
  std::size_t cells = 0;
  for (std::string_view rest = window.text(); !rest.empty() && scanner.scan(rest);
       rest.remove_prefix(scanner.bytes)) {
    if (!scanner.is_blank()) {
      if (records.size() == count || (cells > enough_cells && records.size() >= enough_records)) break;
      Record& record =
          records.emplace_back(Record{.line = line, .offset = window.text().size() - rest.size()});
      for (const std::string_view cell : scanner.cells) {
        const Look look = is_missing(cell, options.missing) ? Look::missing
                          : looks_like_number(cell)         ? Look::number
                                                            : Look::word;
        record.cells.push_back({std::string(cell), look});
        if (look != Look::missing) ++(look == Look::number ? record.numbers : record.words);
        if (!cell.empty()) record.used = record.cells.size();
      }
      cells += record.cells.size();
    } else if (!records.empty()) {
      records.back().blank_follows = true;
    }
    line += scanner.lines;
  }
  return records;
}

Records below(const Record& record, Records rows) {
  return {std::ranges::upper_bound(rows, record.line, {}, &Record::line), rows.end()};
}

// The usual number of cells, less those at the end that no row uses.
// Rows without numbers count less, since titles seldom have any.
std::size_t usual_width(Records records) {
  std::map<std::size_t, int64_t, std::greater<>> votes;
  for (const Record& record : records) votes[record.cells.size()] += record.numbers > 0 ? 4 : 1;
  const std::size_t usual =
      std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; })->first;
  std::size_t width = 0;
  for (const Record& record : records)
    width = std::max(width, record.cells.size() == usual ? record.used : 0);
  return width;
}

// The right separator gives even rows, leaves no other separator inside a word, and uncovers numbers.
double separator_score(Records records) {
  if (records.empty()) return 0;
  const std::size_t width = usual_width(records);
  double score = 0;
  for (const Record& record : records) {
    if (!record.fits(width) || record.cells.size() == 1) continue;
    const auto uncut = std::ranges::count_if(record.cells, [](const SampledCell& cell) {
      return cell.look == Look::word && cell.text.find_first_of("\t;,|") != std::string::npos;
    });
    score += 3 + (0.5 * static_cast<double>(record.numbers) - static_cast<double>(uncut)) /
                     static_cast<double>(width);
  }
  return score / static_cast<double>(records.size());
}

char find_separator(const LineWindow& window, const TableOptions& options) {
  char best = ',';
  // Below this score the file has one column, and the odd comma is a decimal one or text.
  constexpr double min_score = 0.5;
  double best_score = min_score;
  for (const char separator : {'\t', ';', ',', '|', ' '}) {
    if (separator == options.decimal || window.text().find(separator) == std::string_view::npos) continue;
    const double score = separator_score(sample_records(window, separator, separator_records, options));
    if (score > best_score + 1e-9) std::tie(best, best_score) = std::pair(separator, score);
  }
  return best_score > min_score ? best : '\t';
}

std::size_t count_distinct(Records rows, std::size_t column, Look look) {
  std::unordered_set<std::string_view> texts;
  for (const Record& row : rows) {
    if (row.cells[column].look == look) texts.insert(row.cells[column].text);
  }
  return texts.size();
}

// Nothing if the column is empty. A few words, however often they come, don't make numbers into categories.
std::optional<Column::Kind> kind_of(Records rows, std::size_t column) {
  const auto count = [&](Look look) {
    return std::ranges::count(rows, look, [&](const Record& row) { return row.cells[column].look; });
  };
  const auto numbers = count(Look::number), words = count(Look::word);
  if (numbers + words == 0) return {};
  const bool is_numeric = numbers >= words || count_distinct(rows, column, Look::number) >
                                                  count_distinct(rows, column, Look::word);
  return is_numeric ? Column::Kind::number : Column::Kind::text;
}

// Whether a word of `record` stands above a column of numbers, as only in a header or a title.
bool names_numbers(const Record& record, Records rows, std::size_t width) {
  for (std::size_t column = 0; column < width; ++column) {
    if (record.cells[column].look == Look::word && kind_of(rows, column) == Column::Kind::number) return true;
  }
  return false;
}

bool is_clear_header(const Record& record, Records rows, std::size_t width) {
  return record.fits(width) && record.numbers == 0 && names_numbers(record, rows, width);
}

// How many of the first records may be titles. `rows` are all that have the table's width.
std::size_t count_titles(Records records, Records rows, std::size_t width) {
  const auto is_full = [&](const Record& record) { return record.fits(width) && !record.is_sparse(width); };
  const auto first_full = std::ranges::find_if(records, is_full);
  const bool under_header = first_full != records.end() && first_full->numbers == 0;

  auto record = records.begin();
  for (; record + 1 != records.end(); ++record) {
    // A spreadsheet pads its titles to the table's width.
    const bool is_padded = record < first_full && first_full != records.end() && record->words > 0 &&
                           (under_header || (record->used == 1 && width > 2));
    const bool stands_apart = record->blank_follows && record->words > 0 && is_full(record[1]) &&
                              is_clear_header(record[1], below(record[1], rows), width);
    if (record->fits(width) && !is_padded && !stands_apart) break;
  }
  return record - records.begin();
}

// pandas names the columns of a bare array 0, 1, 2, ...
bool counts_columns(const Record& record, std::size_t width) {
  const std::size_t first = record.cells[0].text.empty() ? 1 : 0;
  for (std::size_t i = first; i < width; ++i) {
    if (record.cells[i].text != std::to_string(i - first)) return false;
  }
  return width > first + 2;
}

// As in "region,2019,2020": a word that its column never repeats, and consecutive years.
bool may_name_years(const Record& first, Records rows, std::size_t width) {
  bool has_lone_word = false;
  std::vector<double> numbers;
  for (std::size_t column = 0; column < width; ++column) {
    const SampledCell& cell = first.cells[column];
    if (cell.look == Look::number) numbers.push_back(parse_number(cell.text, '.').value_or(0.5));
    const auto is_same = [&](const Record& row) { return row.cells[column].text == cell.text; };
    if (cell.look == Look::word) has_lone_word = has_lone_word || std::ranges::none_of(rows, is_same);
  }
  const auto breaks_the_count = [](double a, double b) {
    return a < 1000 || a != std::floor(a) || b != a + 1;
  };
  return has_lone_word && numbers.size() > 1 &&
         std::ranges::adjacent_find(numbers, breaks_the_count) == numbers.end();
}

bool starts_with_header(const Record& first, Records rows, const Layout& layout) {
  const std::size_t width = layout.width;
  if (rows.empty()) return first.numbers == 0 && first.words > 0;

  std::optional<std::size_t> word, number;  // Above a column of numbers.
  bool is_like_row = first.words == 0;
  for (std::size_t column = width; column-- > 0;) {
    const SampledCell& cell = first.cells[column];
    const bool is_numeric = kind_of(rows, column) == Column::Kind::number;
    if (cell.look == Look::missing) {
      // Only an index, which comes first, is saved without a name.
      is_like_row = is_like_row || (is_numeric && (column > 0 || !cell.text.empty()));
      continue;
    }
    if (is_numeric) (cell.look == Look::word ? word : number) = column;
    is_like_row = is_like_row || std::ranges::any_of(rows, [&](const Record& row) {
                    return row.cells[column].text == cell.text;
                  });
  }
  if (word && number) {
    layout.fail_at(first.line, ": ", in_quotes(first.cells[*word].text), " in column ", *word + 1,
                   " looks like a name, but ", in_quotes(first.cells[*number].text), " in column ",
                   *number + 1,
                   " like a value. Say whether this line is a header with --header or --no-header");
  }
  const auto has_fraction = [](const SampledCell& cell) { return has_decimal_mark(cell.text); };
  if (number && (may_name_years(first, rows, width) ||
                 (counts_columns(first, width) && std::ranges::any_of(rows.front().cells, has_fraction)))) {
    layout.fail_at(first.line,
                   " counts the columns. Say whether it is a header with --header or --no-header");
  }
  return word || (!number && !is_like_row && first.numbers == 0);
}

// With no clear header below it, a line that doesn't fit may be a broken header or row as well as a title.
void check_titles(Records titles, const Record& first, const Layout& layout) {
  for (const Record& title : titles) {
    const bool touches_table = &title == &titles.back() && (!title.blank_follows || first.blank_follows);
    if (title.numbers > title.words ||
        (touches_table && !title.fits(layout.width) && 2 * title.used >= layout.width)) {
      const bool is_one_short = title.cells.size() + 1 == layout.width;
      layout.fail_ragged(
          title.line, title.cells.size(),
          is_one_short ? "If it is a header as R writes it, add a name for the row labels. " : "");
    }
  }
}

// Gives the layout its columns and its decimal mark.
void describe_columns(Layout& layout, const Record& first, Records rows) {
  DecimalVote decimal;
  for (int64_t i = 0; i < static_cast<int64_t>(layout.width); ++i) {
    const std::string name = layout.has_header ? first.cells[i].text : "";
    if (decode_utf8(name).bytes < name.size())
      layout.fail_at(first.line, ", column ", i + 1, ": the name is not UTF-8; save the file as CSV UTF-8");
    const Column::Kind kind = kind_of(rows, i).value_or(Column::Kind::number);
    layout.columns.push_back({name.empty() ? join(i + 1) : name, i, kind});
    layout.sampled_values.push_back(count_distinct(rows, i, Look::number) +
                                    count_distinct(rows, i, Look::word));
    if (kind != Column::Kind::number) continue;
    for (const Record& row : rows) decimal.add(row.cells[i].text);
  }
  layout.decimal = layout.options.decimal ? layout.options.decimal : decimal.result(layout.separator);
}

}  // namespace

void Layout::fail_ragged(int64_t line, std::size_t cells, std::string_view hint) const {
  const std::string by = separator == ' '    ? "spaces"
                         : separator == '\t' ? "tabs"
                                             : join('\'', separator, '\'');
  fail_at(line, ", column ", std::min(cells, width) + 1, ": expected ", width, " cells separated by ", by,
          ", got ", cells, ". ", hint,
          "Mend the line, or pass over titles with --skip, or choose another --separator");
}

Layout find_layout(LineWindow& window, const std::string& path, const TableOptions& options) {
  window.skip_lines(options.skip.value_or(0));
  while (std::ranges::count_if(window.text(), is_line_break) < min_sampled_lines &&
         std::ssize(window.text()) < max_record_bytes / 4) {
    if (!window.extend()) break;
  }
  if (window.text().starts_with("# ")) window.consume(2, 0);  // As NumPy writes a header.

  Layout layout{path, options, options.separator ? *options.separator : find_separator(window, options)};
  std::vector<Record> records = sample_records(window, layout.separator, layout_records, options);
  if (records.empty()) {
    fail(path, window.text().find('"') == std::string_view::npos ? " has no rows"
                                                                 : " has no rows, or leaves a quote open");
  }
  const std::size_t width = layout.width = usual_width(records);
  if (width > max_columns) fail(path, " has more than ", max_columns, " columns");

  // Rows of another width are refused when they are read.
  std::vector<Record> fitting = records;
  std::erase_if(fitting, [&](const Record& record) { return !record.fits(width); });
  std::size_t titles = options.skip ? 0 : count_titles(records, fitting, width);
  if (const Record& top = records[titles]; !top.fits(width)) layout.fail_ragged(top.line, top.cells.size());
  Records rows = below(records[titles], fitting);
  layout.has_header = options.header ? *options.header : starts_with_header(records[titles], rows, layout);
  // With no header below it, a line that can be a row is one, however sparse. An empty line sets a title
  // apart, unless the caller counts on every row.
  const auto is_row = [&](const Record& record) {
    const bool is_apart = record.blank_follows && record.used == 1 && !options.keep_empty_rows;
    return record.fits(width) && !is_apart && !names_numbers(record, rows, width);
  };
  while (!layout.has_header && titles > 0 && is_row(records[titles - 1])) --titles;
  const Record& first = records[titles];
  if (!layout.has_header || !is_clear_header(first, rows, width))
    check_titles(Records(records).first(titles), first, layout);
  if (!layout.has_header) rows = Records(fitting).last(below(first, fitting).size() + 1);
  layout.has_empty_tail = first.cells.size() > width;
  describe_columns(layout, first, rows);

  if (layout.has_header || titles > 0) window.consume(first.offset, first.line - window.line());
  layout.skipped_lines = window.line() - 1;
  if (RecordScanner header = layout.scanner(); layout.has_header && header.scan(window.text())) {
    window.consume(header.bytes, header.lines);
  }
  return layout;
}

}  // namespace gradus::data::detail
