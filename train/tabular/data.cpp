// Chooses the task, the features and the rows, and splits the rows.
#include <gradus/train/tabular/data.hpp>

#include <gradus/autograd/autograd.hpp>
#include <gradus/data/dataset.hpp>
#include <gradus/lib/core/random.hpp>
#include <gradus/lib/file.hpp>
#include <gradus/lib/io/text.hpp>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

namespace gradus::train {
namespace {

using data::Column;

constexpr int64_t max_classes = 10'000;
// Unless the user says otherwise, integers are classes if there are this few, with this many rows for each.
constexpr int64_t max_integer_classes = 10, min_rows_per_class = 5;

bool is_nan(double cell) { return std::isnan(cell); }
bool is_integer(double cell) { return cell == std::floor(cell); }
bool holds_words(const Column& column) { return column.kind == Column::Kind::text && column.numbers.empty(); }
// Such a column identifies the rows rather than groups them.
bool is_mostly_unique(int64_t values, int64_t rows) { return values > 20 && 2 * values > rows; }

void keep_rows_with_targets(TabularData& data) {
  const Tensor has_gap = any(isnan(index_select(data.table.values, 1, tensor(data.targets))), 1);
  for (int64_t row = 0; const bool is_lost : has_gap.values<bool>()) {
    if (!is_lost) data.rows.push_back(row);
    ++row;
  }
  if (data.rows.empty()) fail("no row has a value for the target");
  if (const int64_t lost = data.table.rows() - std::ssize(data.rows); lost > 0) {
    const bool may_be_class = holds_words(data.table.columns[data.targets.front()]);
    data.notes.push_back(
        join("left out ", counted(lost, "row"), " with a missing target",
             may_be_class ? " (if a word such as NA is a class, name the target in --text)" : ""));
  }
}

Task choose_task(const TabularData& data, std::optional<Task> wanted) {
  const bool has_several = data.targets.size() > 1;
  for (const int64_t target : data.targets) {
    const Column& column = data.table.columns[target];
    if (holds_words(column) && (wanted == Task::regression || has_several)) {
      fail(describe(column), " holds text such as ", in_quotes(column.categories.front()),
           ", which can only be classified, as the one target");
    }
    if (!varies(cells_of(data.table, target, data.rows)))
      fail(describe(column), " has one value in all rows: there is nothing to learn");
  }
  if (has_several && wanted == Task::classification)
    fail("a classification has one target, got ", data.targets.size());
  if (has_several || wanted == Task::regression) return Task::regression;

  const Column& column = data.table.columns[data.targets.front()];
  const std::vector<double> values = distinct(cells_of(data.table, data.targets.front(), data.rows));
  const int64_t classes = std::ssize(values), rows = std::ssize(data.rows);
  if (!wanted && !holds_words(column)) {
    const bool are_integers =
        std::ranges::all_of(column.numbers.empty() ? values : column.numbers, is_integer);
    const bool are_few = classes <= max_integer_classes && rows >= min_rows_per_class * classes;
    return are_integers && are_few ? Task::classification : Task::regression;
  }
  if (classes > max_classes || is_mostly_unique(classes, rows))
    fail(describe(column), " has ", classes, " different values in ", rows, " rows, too many to classify");
  return Task::classification;
}

// A spreadsheet's row of totals would be a huge outlier.
void leave_out_totals(TabularData& data) {
  constexpr std::size_t min_rows = 10;  // Fewer add up by chance.
  constexpr double tolerance = 1e-4;    // Relative, for cells that were rounded.
  const std::vector<double> cells = cells_of(data.table, data.targets.front(), data.rows);
  const double last = cells.back(), total = std::accumulate(cells.begin(), cells.end() - 1, 0.0);
  const auto rivals =
      std::ranges::count_if(cells, [&](double cell) { return 2 * std::abs(cell) >= std::abs(last); });
  if (cells.size() < min_rows || rivals > 1 || std::abs(last - total) > tolerance * std::abs(last)) return;
  data.rows.pop_back();
  data.notes.emplace_back("left out the last row: its target is the total of the others");
}

// Gives a target that was read as labels its numbers back.
void labels_to_numbers(TabularData& data) {
  Column& column = data.table.columns[data.targets.front()];
  if (column.numbers.empty()) return;
  auto* const values = data.table.values.array().data<double>();
  for (const int64_t row : data.rows) {
    double& cell = values[row * std::ssize(data.table.columns) + data.targets.front()];
    cell = column.numbers[category_index(column, cell)];
    if (std::abs(cell) >= 0x1p53)
      fail(describe(column), " may hold codes or quantities: say which with --task");
  }
  column = {.name = column.name, .position = column.position, .missing = column.missing};
}

// An export's row numbers say nothing about new rows, and give the answer away in a sorted file.
bool may_number_the_rows(const Column& column, bool has_header) {
  static const std::set<std::wstring> names{L"id", L"index", L"row", L"no", L"#", L"unnamed:0"};
  return column.kind == Column::Kind::number &&
         ((has_header && !column.is_named()) || names.contains(folded(column.name)));
}

std::string reason_to_leave_out(const TabularData& data, int64_t index) {
  const Column& column = data.table.columns[index];
  const std::vector<double> cells = cells_of(data.table, index, data.rows);
  if (std::ranges::all_of(cells, is_nan)) return "it is empty";
  if (column.missing == 0 && !varies(cells)) return "it has one value in all rows";
  if (is_mostly_unique(std::ssize(column.categories), data.table.rows() - column.missing))
    return "most of its texts come only once";
  if (may_number_the_rows(column, data.source.has_header) && std::ranges::all_of(cells, is_integer) &&
      distinct(cells).size() == cells.size())
    return "it numbers the rows";
  return {};
}

void note_spellings(TabularData& data, const Column& column) {
  std::map<std::pair<std::wstring, std::size_t>, std::string_view> seen;
  for (std::size_t i = 0; i < column.categories.size(); ++i) {
    const std::string& category = column.categories[i];
    const std::string text = column.numbers.empty() ? category : join(column.numbers[i]);
    const auto [other, is_new] = seen.try_emplace({folded(text), text.size()}, category);
    if (is_new) continue;
    data.notes.push_back(join(describe(column), ": ", in_quotes(other->second), " and ", in_quotes(category),
                              " count as different"));
    return;
  }
}

void choose_features(TabularData& data) {
  std::vector<std::string> names;
  for (int64_t index = 0; index < std::ssize(data.table.columns); ++index) {
    const Column& column = data.table.columns[index];
    if (std::ranges::count(data.targets, index) == 0) {
      if (const std::string reason = reason_to_leave_out(data, index); !reason.empty()) {
        data.notes.push_back(join("left out ", describe(column), ": ", reason));
        continue;
      }
      data.features.push_back(index);
      if (column.missing > 0)
        data.notes.push_back(join(describe(column), ": ", counted(column.missing, "missing cell")));
    }
    note_spellings(data, column);
    names.push_back(column.name);
  }
  if (data.features.empty())
    fail("there is no column to learn from", data.notes.empty() ? "" : "; " + data.notes.back());
  // Refuses two of one name, which a model couldn't tell apart.
  data::find_columns(data.table.columns, names);
}

TabularData prepare(data::Table table, TableSource source, const TabularOptions& options) {
  if (table.columns.empty() || table.values.dim() != 2 || table.values.size(1) != std::ssize(table.columns)) {
    fail("expected a table with values for each of its ", table.columns.size(), " columns, got shape ",
         table.values.shape());
  }
  table.values = table.values.detach().to(DType::f64).contiguous();
  TabularData data{.table = std::move(table), .source = std::move(source)};
  data.targets = data::column_indices(data.table.columns, options.targets);
  if (data.targets.empty()) data.targets = {std::ssize(data.table.columns) - 1};
  note_skipped_lines(data.table, data.notes);
  keep_rows_with_targets(data);
  data.task = choose_task(data, options.task);
  if (data.task == Task::regression) {
    labels_to_numbers(data);
    leave_out_totals(data);
  }
  choose_features(data);
  return data;
}

}  // namespace

TabularData TabularData::read(const std::string& path, const TabularOptions& options,
                              data::TableOptions format) {
  format.dtype = DType::f64;  // A time stamp loses its seconds in f32.
  data::TableReader reader(path, format);
  TableSource source{reader.has_header(), std::ssize(reader.columns()), format.missing};
  with_path(path, [&] {  // Before the long read.
    std::vector<int64_t> targets = data::column_indices(reader.columns(), options.targets);
    for (const int64_t target : targets) {
      const Column& column = reader.columns()[target];
      if (column.kind == Column::Kind::ignored)
        fail(describe(column), " can't be both the target and ignored");
    }
    for (const Column& column : reader.columns()) {
      if (options.targets.empty() && column.kind != Column::Kind::ignored) targets = {column.position};
    }
    if (targets.size() != 1 || options.task == Task::regression) return;
    if (options.task || reader.columns()[targets[0]].kind == Column::Kind::text ||
        reader.sampled_values(targets[0]) <= max_integer_classes) {
      reader.keep_labels(targets[0]);
    }
  });
  data::Table table = reader.read();
  return with_path(path, [&] { return prepare(std::move(table), std::move(source), options); });
}

TabularData TabularData::from(data::Table table, const TabularOptions& options) {
  for (int64_t i = 0; i < std::ssize(table.columns); ++i) {
    table.columns[i].position = std::max(table.columns[i].position, i);
  }
  TableSource source{.columns = table.columns.empty() ? 0 : table.columns.back().position + 1};
  return prepare(std::move(table), std::move(source), options);
}

std::vector<std::vector<int64_t>> split_rows(const TabularData& data, const std::vector<double>& fractions,
                                             std::uint64_t seed) {
  const double total = std::accumulate(fractions.begin(), fractions.end(), 0.0);
  if (!(std::abs(total - 1) < 1e-6) || std::ranges::min(fractions) <= 0)
    fail("split_rows: expected positive fractions that sum to 1");
  std::vector<int64_t> order = data.rows;
  Generator(seed).shuffle(order);

  std::map<std::string, std::vector<int64_t>> groups;
  const Column& target = data.table.columns.at(data.targets.at(0));
  for (auto row = order.begin(); const double cell : cells_of(data.table, data.targets[0], order))
    groups[data.task == Task::classification ? class_label(target, cell) : ""].push_back(*row++);

  // Each row goes to the part that is furthest behind its share.
  std::vector<std::vector<int64_t>> parts(fractions.size());
  std::vector<double> owed(fractions.size());
  for (const auto& [label, rows] : groups) {
    for (const int64_t row : rows) {
      std::ranges::transform(owed, fractions, owed.begin(), std::plus());
      const auto part = row == rows.front() ? owed.begin() : std::ranges::max_element(owed);
      *part -= 1;
      parts[part - owed.begin()].push_back(row);
    }
  }
  if (std::ranges::any_of(parts, &std::vector<int64_t>::empty)) {
    fail(counted(std::ssize(data.rows), "row"), " are too few to train on some and hold out others");
  }
  return parts;
}

std::vector<double> cells_of(const data::Table& table, int64_t column, std::span<const int64_t> rows) {
  const Tensor indices = tensor(std::vector(rows.begin(), rows.end()));
  return index_select(table.values.detach().select(1, column), 0, indices).to_vector<double>();
}

std::vector<double> distinct(std::vector<double> cells) {
  std::erase_if(cells, is_nan);
  std::ranges::sort(cells);
  cells.erase(std::unique(cells.begin(), cells.end()), cells.end());
  return cells;
}

bool varies(std::vector<double> cells) {
  std::erase_if(cells, is_nan);
  return std::ranges::adjacent_find(cells, std::not_equal_to()) != cells.end();
}

std::string class_label(const Column& column, double cell) {
  if (column.kind == Column::Kind::text) return column.categories[category_index(column, cell)];
  return is_integer(cell) && std::abs(cell) < 0x1p63 ? join(static_cast<int64_t>(cell)) : join(cell);
}

std::size_t category_index(const Column& column, double cell) {
  if (!(cell >= 0 && cell < static_cast<double>(column.categories.size())))
    fail(describe(column), " has no category ", cell);
  return static_cast<std::size_t>(cell);
}

void note_skipped_lines(const data::Table& table, std::vector<std::string>& notes) {
  if (table.skipped_lines > 0)
    notes.push_back("passed over " + counted(table.skipped_lines, "title or empty line"));
}

std::string describe(const Column& column) {
  return "column " + (column.is_named() ? in_quotes(column.name) : column.name);
}

}  // namespace gradus::train
