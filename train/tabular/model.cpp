#include <gradus/train/tabular/model.hpp>

#include <gradus/autograd/factories.hpp>
#include <gradus/autograd/mode.hpp>
#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/reductions.hpp>
#include <gradus/nn/layers/activations.hpp>
#include <gradus/nn/layers/linear.hpp>

#include <cmath>

namespace gradus::train {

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
  Prediction prediction{.values = empty({table.rows(), preprocessing.output_size()}, DType::f64),
                        .notes = preprocessing.notes(table)};

  // A block at a time, because one-hot inputs and hidden layers are far wider than the table.
  int64_t done = 0;
  preprocessing.for_each_block(table, [&](const Tensor& inputs) {
    const int64_t first = std::exchange(done, done + inputs.size(0));
    prediction.values.slice(0, first, done).copy_(preprocessing.decode(network.forward(inputs)));
  });
  if (all(isfinite(prediction.values)).item() == 0) fail("the model's predictions are not finite numbers");
  if (preprocessing.task == Task::classification) {
    const std::vector<std::string>& classes = preprocessing.targets.at(0).column.categories;
    for (const int64_t index : argmax(prediction.values, 1).to_vector<int64_t>())
      prediction.labels.push_back(classes[index]);
  }
  return prediction;
}

Prediction TabularModel::predict_file(const std::string& path, const data::TableOptions& format) const {
  const auto [table, notes] = preprocessing.read(path, format);
  Prediction prediction = predict(table);
  prediction.notes.insert(prediction.notes.end(), notes.begin(), notes.end());
  return prediction;
}

Prediction TabularModel::predict_row(const Row& row) const {
  data::Table table;
  std::vector<double> cells;
  for (const auto& [name, cell] : row) {
    data::Column column{.name = name, .position = std::ssize(cells)};
    if (const auto* text = std::get_if<std::string>(&cell)) {
      if (!text->empty()) column.categories = {*text};
      column.kind = data::Column::Kind::text;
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
