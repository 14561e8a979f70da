// Predicts for a table, a file or a row.
#include <gradus/train/tabular/model.hpp>

#include <gradus/autograd/factories.hpp>
#include <gradus/autograd/mode.hpp>
#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/reductions.hpp>
#include <gradus/data/table/cells.hpp>
#include <gradus/lib/file.hpp>
#include <gradus/nn/layers/activations.hpp>
#include <gradus/nn/layers/linear.hpp>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>

namespace gradus::train {
namespace {

using data::Column;

// One-hot inputs and hidden layers are far wider than the table, so rows are predicted in blocks.
constexpr int64_t rows_per_block = 4096;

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

}  // namespace

nn::Sequential tabular_network(const Preprocessing& preprocessing, const std::vector<int64_t>& hidden) {
  nn::Sequential network;
  int64_t inputs = preprocessing.input_size();
  for (const int64_t width : hidden) {
    if (width < 1) fail("a hidden layer needs a width of at least 1, got ", width);
    network.push_back(nn::Linear(std::exchange(inputs, width), width));
    network.push_back(nn::ReLU());
  }
  network.push_back(nn::Linear(inputs, preprocessing.output_size()));
  return network;
}

Prediction TabularModel::predict(const data::Table& table) const {
  const NoGrad no_grad;
  const Encoder encoder(preprocessing.features, table);
  Prediction prediction{.values = empty({table.rows(), preprocessing.output_size()}, DType::f64),
                        .notes = encoder.notes()};
  for (int64_t first = 0; first < table.rows(); first += rows_per_block) {
    const int64_t end = std::min(first + rows_per_block, table.rows());
    const Tensor inputs = encoder(arange(first, end).to_vector<int64_t>());
    prediction.values.slice(0, first, end).copy_(preprocessing.decode(network.forward(inputs)));
  }
  if (all(isfinite(prediction.values)).item() == 0) fail("the model's predictions are not finite numbers");
  if (preprocessing.task == Task::classification) {
    const std::vector<std::string>& classes = preprocessing.targets.at(0).column.categories;
    for (const int64_t index : argmax(prediction.values, 1).to_vector<int64_t>())
      prediction.labels.push_back(classes[index]);
  }
  return prediction;
}

Prediction TabularModel::predict_file(const std::string& path, data::TableOptions format) const {
  const std::vector<Field>& features = preprocessing.features;
  const TableSource& source = preprocessing.source;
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
    return predict_file(path, format);
  }

  const bool by_name = reader.has_header() && source.has_header;
  const std::vector<int64_t> indices = with_path(path, [&] {
    return by_name ? columns_by_name(features, reader.columns()) : columns_by_place(preprocessing, reader);
  });
  for (const Column& column : reader.columns()) reader.set_kind(column.position, Column::Kind::ignored);
  std::map<int64_t, std::string> names;
  for (std::size_t i = 0; i < features.size(); ++i) {
    reader.set_kind(indices[i], features[i].column.kind);
    names[indices[i]] = features[i].column.name;
  }
  data::Table table = reader.read();
  for (Column& column : table.columns) column.name = names.at(column.position);

  Prediction prediction = predict(table);
  note_skipped_lines(table, prediction.notes);
  if (!by_name) {
    prediction.notes.push_back(join("with no names to go by, the columns were taken in the order of training",
                                    reader.has_header() ? ", and the first row as a header" : ""));
  }
  return prediction;
}

Prediction TabularModel::predict_row(const Row& row) const {
  data::Table table;
  std::vector<double> cells;
  for (const auto& [name, cell] : row) {
    Column column{.name = name, .position = std::ssize(cells)};
    if (const auto* text = std::get_if<std::string>(&cell)) {
      if (!text->empty()) column.categories = {*text};
      column.kind = Column::Kind::text;
      cells.push_back(text->empty() ? NAN : 0);
    } else {
      cells.push_back(cell.index() == 0 ? std::get<double>(cell)
                                        : static_cast<double>(std::get<int64_t>(cell)));
    }
    column.missing = std::isnan(cells.back()) ? 1 : 0;
    table.columns.push_back(std::move(column));
  }
  table.values = tensor(cells).unsqueeze(0);
  return predict(table);
}

}  // namespace gradus::train
