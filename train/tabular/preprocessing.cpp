// Learns scales and categories from the training rows, and encodes rows with them.
#include <gradus/train/tabular/preprocessing.hpp>

#include <gradus/autograd/factories.hpp>
#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/nn/activations.hpp>
#include <gradus/autograd/ops/nn/loss.hpp>
#include <gradus/data/standardize.hpp>
#include <gradus/lib/io/text.hpp>
#include <gradus/lib/runtime/parallel.hpp>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>
#include <utility>

namespace gradus::train {
namespace {

using data::Column;

constexpr std::size_t max_inputs_for_text = 200;
constexpr int64_t not_shown = -1;
constexpr int64_t work_per_cell = 20;    // Roughly, in arithmetic operations.
constexpr double max_number = 1e150;     // Its square is still finite.
constexpr double max_deviations = 1e15;  // Of an input from its mean, so that f32 layers don't overflow.

// The most frequent ones, in alphabetical order.
std::vector<std::string> common_categories(const Column& column, const std::vector<double>& cells) {
  std::vector<std::pair<int64_t, std::string_view>> ranking;
  ranking.reserve(column.categories.size());
  for (const std::string& category : column.categories) ranking.emplace_back(0, category);
  for (const double cell : cells) {
    if (!std::isnan(cell)) --ranking[category_index(column, cell)].first;
  }
  std::ranges::sort(ranking);
  std::vector<std::string> kept;
  for (const auto& [minus_count, category] : ranking) {
    if (minus_count < 0 && kept.size() < max_inputs_for_text) kept.emplace_back(category);
  }
  std::ranges::sort(kept);
  return kept;
}

std::vector<std::string> classes_of(const Column& column, std::vector<double> cells) {
  if (column.kind == Column::Kind::text) {
    std::ranges::sort(cells, {}, [&](double cell) {
      const std::size_t i = category_index(column, cell);
      return std::pair<double, std::string_view>(column.numbers.empty() ? 0 : column.numbers[i],
                                                 column.categories[i]);
    });
  }
  std::vector<std::string> labels;
  labels.reserve(cells.size());
  for (const double cell : cells) labels.push_back(class_label(column, cell));
  return labels;
}

Field fit_field(const Column& column, const std::vector<double>& cells) {
  Field field{.column = {.name = column.name, .position = column.position, .kind = column.kind},
              .flags_missing = std::ranges::any_of(cells, [](double cell) { return std::isnan(cell); })};
  if (field.is_text()) {
    field.column.categories = common_categories(column, cells);
  } else if (std::ranges::any_of(cells, [](double cell) { return std::abs(cell) > max_number; })) {
    fail(describe(column), " holds a number too large to learn from");
  } else {
    const auto standardizer = data::Standardizer::fit(tensor(cells));
    field.mean = standardizer.mean.item();
    field.scale = standardizer.scale.item();
  }
  return field;
}

// For each category of a table's column, its place among the field's.
// A spelling in another case will do if it fits only one of them.
std::vector<int64_t> category_places(const Field& field, const Column& column, int64_t rows) {
  if (field.column.kind != column.kind && column.missing < rows) {
    fail(describe(column), " held ", field.is_text() ? "text" : "numbers", " in training, but doesn't now");
  }
  std::map<std::string_view, int64_t> exact;
  std::multimap<std::pair<std::wstring, std::size_t>, int64_t> loose;
  for (const std::string& category : field.column.categories) {
    exact.emplace(category, std::ssize(loose));
    loose.emplace(std::pair(folded(category), category.size()), std::ssize(loose));
  }
  std::vector<int64_t> places;
  for (const std::string& category : column.categories) {
    const std::pair key(folded(category), category.size());
    places.push_back(exact.contains(category) ? exact[category]
                     : loose.count(key) == 1  ? loose.find(key)->second
                                              : not_shown);
  }
  return places;
}

Tensor encode_classes(const Field& target, const data::Table& table, std::span<const int64_t> rows) {
  const int64_t index = columns_by_name({&target, 1}, table.columns).front();
  std::map<std::string, int64_t> numbers;
  for (const std::string& label : target.column.categories) numbers.emplace(label, std::ssize(numbers));
  std::vector<int64_t> classes;
  for (const double cell : cells_of(table, index, rows)) {
    const std::string label = class_label(table.columns[index], cell);
    if (!numbers.contains(label))
      fail("row ", rows[classes.size()] + 1, ", ", describe(target.column), ": the model has no class ",
           in_quotes(label));
    classes.push_back(numbers[label]);
  }
  return tensor(classes);
}

}  // namespace

std::vector<int64_t> columns_by_name(std::span<const Field> fields, std::span<const Column> columns) {
  std::vector<std::string> names(fields.size()), present(columns.size()), lacking;
  std::ranges::transform(fields, names.begin(), [](const Field& field) { return field.column.name; });
  std::ranges::transform(columns, present.begin(), &Column::name);
  std::vector<int64_t> indices;
  std::set<int64_t> taken;
  for (const auto& index : data::find_columns(columns, names)) {
    if (!index || !taken.insert(*index).second) lacking.push_back(names[indices.size()]);
    indices.push_back(index.value_or(0));
  }
  if (lacking.empty()) return indices;
  fail("the model needs the column", lacking.size() > 1 ? "s " : " ", in_quotes(lacking), ", but got ",
       in_quotes(present));
}

Encoder::Encoder(std::span<const Field> fields, const data::Table& table) : rows_(table.rows()) {
  const Tensor values = table.values.detach().to(DType::f64);
  if (values.shape() != Shape{rows_, std::ssize(table.columns)})
    fail("expected values for ", table.columns.size(), " columns, got shape ", values.shape());
  for (const int64_t index : columns_by_name(fields, table.columns)) {
    const Field& field = fields[matches_.size()];
    const Column& column = table.columns[index];
    matches_.push_back({field, column, values.select(1, index), category_places(field, column, rows_)});
    width_ += field.width();
  }
}

Tensor Encoder::operator()(std::span<const int64_t> rows) const {
  Tensor encoded = zeros({rows.size(), width_});
  parallel_ranges(std::ssize(rows), work_per_cell * std::ssize(matches_), [&](int64_t begin, int64_t end) {
    float* out = encoded.array().data<float>() + begin * width_;
    for (const int64_t row : rows.subspan(begin, end - begin)) {
      if (row < 0 || row >= rows_) fail("there is no row ", row, " among ", rows_);
      for (const Match& match : matches_) encode(match, row, std::exchange(out, out + match.field.width()));
    }
  });
  return encoded;
}

void Encoder::encode(const Match& match, int64_t row, float* out) {
  const Field& field = match.field;
  const double cell = match.cells.array().data<double>()[row * match.cells.strides()[0]];
  if (std::isnan(cell) && field.flags_missing) {
    out[field.width() - 1] = 1;
  } else if (!field.varies) {
    out[0] = field.is_text() ? 1 : 0;  // The one category or, with none, the flag. A number is at its mean.
  } else if (!std::isnan(cell) && field.is_text()) {
    if (const int64_t place = match.places[category_index(match.column, cell)]; place != not_shown)
      out[place] = 1;
  } else if (!std::isnan(cell)) {
    const double standard = (cell - field.mean) / field.scale;
    if (!(std::abs(standard) < max_deviations)) {
      fail("row ", row + 1, ", ", describe(field.column), ": ", cell,
           " is too far from the training values, whose mean is ", field.mean);
    }
    *out = static_cast<float>(standard);
  }
}

std::vector<std::string> Encoder::notes() const {
  std::vector<std::string> notes;
  for (const auto& [field, column, cells, places] : matches_) {
    const std::string name = describe(field.column) + ": ";
    if (column.missing > 0) notes.push_back(name + counted(column.missing, "missing cell"));
    const auto example = std::ranges::find(places, not_shown);
    if (example == places.end()) continue;
    int64_t unknown = 0;
    for (const double cell : cells.to_vector<double>())
      unknown += !std::isnan(cell) && places[category_index(column, cell)] == not_shown ? 1 : 0;
    if (unknown == 0) continue;
    notes.push_back(join(name, counted(unknown, "cell"), " with text that the model doesn't know, such as ",
                         in_quotes(column.categories[example - places.begin()])));
  }
  return notes;
}

Preprocessing Preprocessing::fit(const TabularData& data, std::span<const int64_t> rows) {
  Preprocessing fitted{.task = data.task, .source = data.source};
  for (const int64_t index : data.features) {
    const Column& column = data.table.columns.at(index);
    const std::vector<double> values = cells_of(data.table, index, rows);
    Field& feature = fitted.features.emplace_back(fit_field(column, values));
    feature.varies = varies(values);
    // A number that was always missing has no use for a flag that would never change.
    if (!feature.is_text() && std::ranges::all_of(values, [](double cell) { return std::isnan(cell); }))
      feature.flags_missing = false;
  }
  for (const int64_t index : data.targets) {
    const Column& column = data.table.columns.at(index);
    Field& target = fitted.targets.emplace_back(fit_field(column, cells_of(data.table, index, rows)));
    if (data.task == Task::classification)
      target.column.categories = classes_of(column, distinct(cells_of(data.table, index, data.rows)));
    if (!column.numbers.empty()) target.column.kind = Column::Kind::number;
  }
  return fitted;
}

int64_t Preprocessing::input_size() const {
  return std::transform_reduce(features.begin(), features.end(), int64_t{0}, std::plus(),
                               std::mem_fn(&Field::width));
}

int64_t Preprocessing::output_size() const {
  return task == Task::regression ? std::ssize(targets) : std::ssize(targets.at(0).column.categories);
}

Tensor Preprocessing::inputs(const data::Table& table, std::span<const int64_t> rows) const {
  return Encoder(features, table)(rows);
}

data::TensorDataset Preprocessing::dataset(const data::Table& table, std::span<const int64_t> rows) const {
  return {inputs(table, rows), task == Task::regression ? Encoder(targets, table)(rows)
                                                        : encode_classes(targets.at(0), table, rows)};
}

Tensor Preprocessing::loss(const Tensor& outputs, const Tensor& expected) const {
  return task == Task::regression ? mse_loss(outputs, expected) : cross_entropy(outputs, expected);
}

Tensor Preprocessing::decode(const Tensor& outputs) const {
  if (outputs.dim() != 2 || outputs.size(1) != output_size()) {
    fail("decode: expected outputs [rows, ", output_size(), "], got shape ", outputs.shape());
  }
  if (task == Task::classification) return softmax(outputs.to(DType::f64), 1);
  std::vector<double> means, scales;
  for (const Field& target : targets) {
    means.push_back(target.mean);
    scales.push_back(target.scale);
  }
  return data::Standardizer{tensor(means), tensor(scales)}.invert(outputs.to(DType::f64));
}

}  // namespace gradus::train
