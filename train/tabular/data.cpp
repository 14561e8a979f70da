#include <gradus/train/tabular/data.hpp>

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

// The values that a column has in the data's rows, and how often; no more than `limit` + 1 different ones.
std::map<double, int64_t> value_counts(const TabularData& data, int64_t column, int64_t limit) {
  const std::span values = data.table.values.values<double>();
  std::map<double, int64_t> counts;
  for (const int64_t row : data.rows) {
    const double value = values[row * std::ssize(data.table.columns) + column];
    if (!std::isnan(value)) ++counts[value];
    if (std::ssize(counts) > limit) break;
  }
  return counts;
}

void keep_rows_with_targets(TabularData& data) {
  const std::span values = data.table.values.values<double>();
  for (int64_t row = 0; row < data.table.rows(); ++row) {
    const auto is_missing = [&](int64_t column) {
      return std::isnan(values[row * std::ssize(data.table.columns) + column]);
    };
    if (std::ranges::none_of(data.targets, is_missing)) data.rows.push_back(row);
  }
  if (data.rows.empty()) fail("no row has a value for the target");
  if (const int64_t lost = data.table.rows() - std::ssize(data.rows); lost > 0) {
    const bool is_text = data.table.columns[data.targets.front()].kind == Column::Kind::text &&
                         data.table.columns[data.targets.front()].numbers.empty();
    data.notes.push_back(
        join("left out ", counted(lost, "row"), " with a missing target",
             is_text ? " (if a word such as NA is a class, name the target in --text)" : ""));
  }
}

Task choose_task(const TabularData& data, std::optional<Task> wanted) {
  const Column& first = data.table.columns[data.targets.front()];
  for (const int64_t target : data.targets) {
    const Column& column = data.table.columns[target];
    if (column.kind == Column::Kind::text && column.numbers.empty() &&
        (wanted == Task::regression || data.targets.size() > 1)) {
      fail(describe(column), " holds text such as ", in_quotes(column.categories.front()),
           ", which can only be classified, as the one target");
    }
    if (value_counts(data, target, 1).size() < 2)
      fail(describe(column), " has one value in all rows: there is nothing to learn");
  }
  if (data.targets.size() > 1 && wanted == Task::classification)
    fail("a classification has one target, got ", data.targets.size());
  if (data.targets.size() > 1 || wanted == Task::regression) return Task::regression;

  const auto counts = value_counts(data, data.targets.front(), max_classes);
  const int64_t classes = std::ssize(counts), rows = std::ssize(data.rows);
  if (!wanted && (first.kind == Column::Kind::number || !first.numbers.empty())) {
    const bool are_integers = std::ranges::all_of(counts, [&](const auto& count) {
      const double value =
          first.numbers.empty() ? count.first : first.numbers[category_index(first, count.first)];
      return value == std::floor(value);
    });
    const bool are_few = classes <= max_integer_classes && rows >= min_rows_per_class * classes;
    return are_integers && are_few ? Task::classification : Task::regression;
  }
  if (classes > max_classes)
    fail(describe(first), " has more than ", max_classes, " different values, too many to classify");
  if (classes > 20 && 2 * classes > rows) {
    fail(describe(first), " has ", classes, " different values in ", rows, " rows, too many to classify");
  }
  return Task::classification;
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
bool numbers_the_rows(const TabularData& data, int64_t index) {
  const Column& column = data.table.columns[index];
  const std::wstring name = folded(column.name);
  const bool is_unnamed = data.source.has_header && !column.is_named();
  if (!is_unnamed &&
      !std::set<std::wstring>{L"id", L"index", L"row", L"no", L"#", L"unnamed:0"}.contains(name))
    return false;
  const auto counts = value_counts(data, index, std::ssize(data.rows));
  return counts.size() == data.rows.size() && std::ranges::all_of(counts, [](const auto& count) {
           return count.first == std::floor(count.first);
         });
}

std::string reason_to_leave_out(const TabularData& data, int64_t index) {
  const Column& column = data.table.columns[index];
  const std::size_t values = value_counts(data, index, 1).size();
  if (values == 0) return "it is empty";
  if (values == 1 && column.missing == 0) return "it has one value in all rows";
  const int64_t categories = std::ssize(column.categories);
  if (categories > 20 && 2 * categories > data.table.rows() - column.missing)
    return "most of its texts come only once";
  if (column.kind == Column::Kind::number && numbers_the_rows(data, index)) return "it numbers the rows";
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
  if (data.table.skipped_lines > 0) data.notes.push_back(skipped_lines_note(data.table));
  keep_rows_with_targets(data);
  data.task = choose_task(data, options.task);
  if (data.task == Task::regression) labels_to_numbers(data);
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
  const std::span values = data.table.values.values<double>();
  const int64_t target = data.targets.at(0);
  for (const int64_t row : order) {
    const double cell = values[row * std::ssize(data.table.columns) + target];
    groups[data.task == Task::classification ? class_label(data.table.columns[target], cell) : ""].push_back(
        row);
  }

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

std::string class_label(const Column& column, double cell) {
  if (column.kind == Column::Kind::number) {
    return cell == std::floor(cell) && std::abs(cell) < 0x1p63 ? join(static_cast<int64_t>(cell))
                                                               : join(cell);
  }
  return column.categories[category_index(column, cell)];
}

std::size_t category_index(const Column& column, double cell) {
  if (!(cell >= 0 && cell < static_cast<double>(column.categories.size())))
    fail(describe(column), " has no category ", cell);
  return static_cast<std::size_t>(cell);
}

std::string skipped_lines_note(const data::Table& table) {
  return join("passed over ", counted(table.skipped_lines, "title or empty line"));
}

std::string describe(const Column& column) {
  return "column " + (column.is_named() ? in_quotes(column.name) : column.name);
}

}  // namespace gradus::train
