#include <gradus/train/tabular/preprocessing.hpp>

#include <gradus/autograd/factories.hpp>
#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/nn/activations.hpp>
#include <gradus/autograd/ops/nn/loss.hpp>
#include <gradus/data/standardize.hpp>
#include <gradus/data/table/cells.hpp>
#include <gradus/lib/file.hpp>
#include <gradus/lib/io/text.hpp>
#include <gradus/lib/runtime/parallel.hpp>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <numeric>
#include <set>

namespace gradus::train {
namespace {

using data::Column;

constexpr std::size_t max_inputs_for_text = 200;
constexpr int64_t not_shown = -1;

// A table's values as f64.
class Cells {
 public:
  explicit Cells(const data::Table& table)
      : values_(table.values.detach().to(DType::f64).contiguous().array()) {
    if (values_.rank() != 2 || values_.shape()[1] != std::ssize(table.columns)) {
      fail("expected values for ", table.columns.size(), " columns, got shape ", values_.shape());
    }
  }

  [[nodiscard]] int64_t rows() const { return values_.shape()[0]; }
  double operator()(int64_t row, int64_t column) const {
    if (row < 0 || row >= rows()) fail("there is no row ", row, " among ", rows());
    return values_.data<double>()[row * values_.shape()[1] + column];
  }
  [[nodiscard]] std::vector<double> column(int64_t index, std::span<const int64_t> rows) const {
    std::vector<double> cells;
    cells.reserve(rows.size());
    for (const int64_t row : rows) cells.push_back((*this)(row, index));
    return cells;
  }

 private:
  Array values_;
};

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
  std::ranges::sort(cells);
  cells.erase(std::unique(cells.begin(), cells.end()), cells.end());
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

bool varies(std::vector<double> cells) {
  std::erase_if(cells, [](double cell) { return std::isnan(cell); });
  return std::ranges::adjacent_find(cells, std::not_equal_to()) != cells.end();
}

Field fit_field(const Column& column, const std::vector<double>& cells) {
  Field field{.column = {.name = column.name, .position = column.position, .kind = column.kind},
              .flags_missing = std::ranges::any_of(cells, [](double cell) { return std::isnan(cell); })};
  if (field.is_text()) {
    field.column.categories = common_categories(column, cells);
  } else if (std::ranges::any_of(cells, [](double cell) { return std::abs(cell) > 1e150; })) {
    fail(describe(column), " holds a number too large to learn from");
  } else {
    const auto standardizer = data::Standardizer::fit(tensor(cells));
    field.mean = standardizer.mean.item();
    field.scale = standardizer.scale.item();
  }
  return field;
}

std::vector<int64_t> columns_by_name(const std::vector<Field>& fields, const std::vector<Column>& columns) {
  std::vector<std::string> names, lacking, present;
  names.reserve(fields.size());
  for (const Field& field : fields) names.push_back(field.column.name);
  std::vector<int64_t> indices;
  std::map<int64_t, std::string_view> taken;
  for (const auto& index : data::find_columns(columns, names)) {
    const std::string& name = names[indices.size()];
    if (!index || !taken.emplace(*index, name).second) lacking.push_back(name);
    indices.push_back(index.value_or(0));
  }
  if (lacking.empty()) return indices;
  present.reserve(columns.size());
  for (const Column& column : columns) present.push_back(column.name);
  fail("the model needs the column", lacking.size() > 1 ? "s " : " ", in_quotes(lacking), ", but got ",
       in_quotes(present));
}

// The columns lie as in training: all of them, all but the targets, or the features alone.
std::vector<int64_t> columns_by_place(const Preprocessing& model, const data::TableReader& file) {
  const int64_t width = std::ssize(file.columns());
  const int64_t all = model.source.columns, without_targets = all - std::ssize(model.targets);
  if (width != all && width != without_targets && width != std::ssize(model.features)) {
    fail("with no names to go by, expected the ", all, " columns of training, or ", without_targets,
         " without the target, got ", width);
  }
  std::vector<int64_t> indices;
  for (const Field& feature : model.features) {
    const int64_t place = feature.column.position;
    const auto targets_before =
        std::ranges::count_if(model.targets, [&](const Field& t) { return t.column.position < place; });
    indices.push_back(width == all               ? place
                      : width == without_targets ? place - targets_before
                                                 : std::ssize(indices));
    if (file.has_empty_tail() && indices.back() != place) {
      fail("the rows end in an empty cell, so it isn't clear which columns are there: add a header");
    }
  }
  return indices;
}

// Whether more of a guessed header's names are the model's categories than are its columns.
bool names_are_categories(const std::vector<Field>& fields, const std::vector<Column>& columns) {
  std::set<std::string_view> names, categories;
  for (const Field& field : fields) {
    names.insert(field.column.name);
    categories.insert(field.column.categories.begin(), field.column.categories.end());
  }
  const auto count_in = [&](const auto& texts) {
    return std::ranges::count_if(columns, [&](const Column& column) { return texts.contains(column.name); });
  };
  return count_in(categories) > count_in(names);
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

// Fields, matched to a table's columns and categories.
class Encoder {
 public:
  Encoder(const std::vector<Field>& fields, const data::Table& table)
      : fields_(fields),
        columns_(table.columns),
        cells_(table),
        indices_(columns_by_name(fields, table.columns)) {
    for (const Field& field : fields) {
      places_.push_back(category_places(field, columns_[indices_[places_.size()]], cells_.rows()));
      width_ += field.width();
    }
  }

  Tensor operator()(std::span<const int64_t> rows) const {
    Tensor encoded = zeros({rows.size(), width_});
    parallel_ranges(std::ssize(rows), 20 * std::ssize(fields_), [&](int64_t begin, int64_t end) {
      float* out = encoded.array().data<float>() + begin * width_;
      for (const int64_t row : rows.subspan(begin, end - begin)) {
        for (std::size_t i = 0; i < fields_.size(); out += fields_[i++].width()) encode(row, i, out);
      }
    });
    return encoded;
  }

  // The number of a field's cells whose category has no input, and one of them.
  [[nodiscard]] std::pair<int64_t, std::string_view> unknown_cells(std::size_t i) const {
    const auto example = std::ranges::find(places_[i], not_shown);
    if (example == places_[i].end()) return {};
    int64_t count = 0;
    for (int64_t row = 0; row < cells_.rows(); ++row) {
      const double cell = cells_(row, indices_[i]);
      count += !std::isnan(cell) && place_of(cell, i) == not_shown ? 1 : 0;
    }
    return {count, column(i).categories[example - places_[i].begin()]};
  }
  [[nodiscard]] const Column& column(std::size_t i) const { return columns_[indices_[i]]; }

 private:
  [[nodiscard]] int64_t place_of(double cell, std::size_t i) const {
    return places_[i][category_index(column(i), cell)];
  }

  void encode(int64_t row, std::size_t i, float* out) const {
    const Field& field = fields_[i];
    const double cell = cells_(row, indices_[i]);
    if (std::isnan(cell) && field.flags_missing) {
      out[field.width() - 1] = 1;
    } else if (!field.varies) {
      out[0] = field.is_text() ? 1 : 0;  // The one category or, with none, the flag. A number is at its mean.
    } else if (std::isnan(cell)) {
      return;
    } else if (field.is_text()) {
      if (const int64_t place = place_of(cell, i); place != not_shown) out[place] = 1;
    } else {
      const double standard = (cell - field.mean) / field.scale;
      if (!(std::abs(standard) < 1e15)) {
        fail("row ", row + 1, ", ", describe(field.column), ": ", cell,
             " is too far from the training values, whose mean is ", field.mean);
      }
      *out = static_cast<float>(standard);
    }
  }

  const std::vector<Field>& fields_;
  const std::vector<Column>& columns_;
  Cells cells_;
  std::vector<int64_t> indices_;
  std::vector<std::vector<int64_t>> places_;
  int64_t width_ = 0;
};

Tensor encode_classes(const Field& target, const data::Table& table, std::span<const int64_t> rows) {
  const Cells cells(table);
  const int64_t index = columns_by_name({target}, table.columns).front();
  std::map<std::string, int64_t> numbers;
  for (const std::string& label : target.column.categories) numbers.emplace(label, std::ssize(numbers));
  std::vector<int64_t> classes;
  for (const int64_t row : rows) {
    const std::string label = class_label(table.columns[index], cells(row, index));
    if (!numbers.contains(label))
      fail("row ", row + 1, ", ", describe(target.column), ": the model has no class ", in_quotes(label));
    classes.push_back(numbers[label]);
  }
  return tensor(classes);
}

}  // namespace

Preprocessing Preprocessing::fit(const TabularData& data, std::span<const int64_t> rows) {
  const Cells cells(data.table);
  Preprocessing fitted{.task = data.task, .source = data.source};
  for (const int64_t index : data.features) {
    const Column& column = data.table.columns.at(index);
    const std::vector<double> values = cells.column(index, rows);
    Field& feature = fitted.features.emplace_back(fit_field(column, values));
    feature.varies = varies(values);
    // A number that was always missing has no use for a flag that would never change.
    if (!feature.is_text() && std::ranges::all_of(values, [](double cell) { return std::isnan(cell); }))
      feature.flags_missing = false;
  }
  for (const int64_t index : data.targets) {
    const Column& column = data.table.columns.at(index);
    Field& target = fitted.targets.emplace_back(fit_field(column, cells.column(index, rows)));
    if (data.task == Task::classification)
      target.column.categories = classes_of(column, cells.column(index, data.rows));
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

MatchedTable Preprocessing::read(const std::string& path, data::TableOptions format) const {
  format.dtype = DType::f64;
  format.keep_empty_rows = true;
  format.missing.insert(format.missing.end(), source.missing.begin(), source.missing.end());
  // Names such as 2020 look like values, and a row of nothing but text looks like names.
  const auto is_number_name = [](const Field& field) {
    return field.column.is_named() && data::detail::looks_like_number(field.column.name);
  };
  if (!format.header && source.has_header && std::ranges::any_of(features, is_number_name))
    format.header = true;
  data::TableReader reader(path, format);
  if (!format.header && reader.has_header() && names_are_categories(features, reader.columns())) {
    if (!std::filesystem::is_regular_file(path))
      fail(path, ": the first row may be values; give --header or --no-header");
    format.header = false;
    return read(path, format);
  }
  const int64_t width = std::ssize(reader.columns());
  std::map<int64_t, const Field*> fields;
  const bool by_name = reader.has_header() && source.has_header;
  with_path(path, [&] {
    for (const int64_t index :
         by_name ? columns_by_name(features, reader.columns()) : columns_by_place(*this, reader)) {
      if (!fields.emplace(index, &features[fields.size()]).second)
        fail("the model wants column ", index + 1, " twice");
    }
  });
  for (int64_t index = 0; index < width; ++index) reader.set_kind(index, Column::Kind::ignored);
  for (const auto& [index, field] : fields) reader.set_kind(index, field->column.kind);
  data::Table table = reader.read();
  for (Column& column : table.columns) column.name = fields.at(column.position)->column.name;
  MatchedTable matched{std::move(table)};
  if (matched.table.skipped_lines > 0) matched.notes.push_back(skipped_lines_note(matched.table));
  if (!by_name) {
    matched.notes.push_back(join("with no names to go by, the columns were taken in the order of training",
                                 reader.has_header() ? ", and the first row as a header" : ""));
  }
  return matched;
}

std::vector<std::string> Preprocessing::notes(const data::Table& table) const {
  const Encoder encoder(features, table);
  std::vector<std::string> notes;
  for (std::size_t i = 0; i < features.size(); ++i) {
    const auto note = [&](const auto&... parts) {
      notes.push_back(join(describe(features[i].column), ": ", parts...));
    };
    if (const int64_t missing = encoder.column(i).missing; missing > 0)
      note(counted(missing, "missing cell"));
    if (const auto [count, example] = encoder.unknown_cells(i); count > 0) {
      note(counted(count, "cell"), " with text that the model doesn't know, such as ", in_quotes(example));
    }
  }
  return notes;
}

void Preprocessing::for_each_block(const data::Table& table,
                                   const std::function<void(const Tensor&)>& use) const {
  constexpr int64_t block = 4096;
  const Encoder encoder(features, table);
  for (int64_t first = 0; first < table.rows(); first += block) {
    std::vector<int64_t> rows(std::min(block, table.rows() - first));
    std::iota(rows.begin(), rows.end(), first);
    use(encoder(rows));
  }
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
