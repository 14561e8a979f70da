// The small models on mlpack, in single precision, with the update that ensmallen's Adam makes.
//
// Its LSTM has peepholes, and so is another model; it has no transformer block.

#include <mlpack.hpp>

#include "shared.hpp"

namespace {

using namespace gradus::bench;
using Matrix = arma::fmat;
using Tensors = std::map<std::string, SharedTensor>;

/// Armadillo is column-major, so this is the transpose: the last `dims` dimensions make up a column.
Matrix read_columns(const SharedTensor& tensor, std::size_t dims) {
  std::size_t rows = 1, columns = 1;
  for (std::size_t i = 0; i < tensor.shape.size(); ++i)
    (i + dims < tensor.shape.size() ? columns : rows) *= tensor.shape[i];
  if (tensor.is_real) {
    Matrix values(rows, columns);
    tensor.read_into(values.memptr());
    return values;
  }
  arma::Mat<arma::sword> labels(rows, columns);
  tensor.read_into(labels.memptr());
  return arma::conv_to<Matrix>::from(labels);
}

struct Adam {
  explicit Adam(const Matrix& weights) : policy(settings, weights.n_rows, weights.n_cols) {}
  void step(Matrix& weights, const Matrix& gradient) { policy.Update(weights, 1e-4, gradient); }

  ens::AdamUpdate settings;
  ens::AdamUpdate::Policy<Matrix, Matrix> policy;
};

template <class Loss>
using Network = mlpack::FFN<Loss, mlpack::RandomInitialization, Matrix>;

template <class Activation, class Net>
void add_layers(Net& net, const std::vector<std::size_t>& widths) {
  for (std::size_t i = 0; i < widths.size(); ++i) {
    if (i > 0) net.template Add<Activation>();
    net.template Add<mlpack::Linear<Matrix>>(widths[i]);
  }
}

template <class Net>
void train(Net& net, const Tensors& tensors) {
  const SharedTensor &inputs = tensors.at("inputs"), &targets = tensors.at("targets");
  const std::size_t batch_size = inputs.shape[1];
  Matrix x = read_columns(inputs, inputs.shape.size() - 2);
  net.Reset(x.n_rows);
  net.SetNetworkMode(true);
  net.ResetData(std::move(x), read_columns(targets, targets.shape.size() - 2));

  // mlpack keeps all weights in one vector: layer by layer, the weights and then the biases.
  float* next = net.Parameters().memptr();
  for (const auto& [name, tensor] : tensors) {
    if (!name.ends_with("weight")) continue;
    Matrix weight = read_columns(tensor, 1);
    if (tensor.shape.size() == 2) arma::inplace_trans(weight);
    next = std::copy(weight.begin(), weight.end(), next);
    next += tensors.at(name.substr(0, name.size() - 6) + "bias").read_into(next) / sizeof(float);
  }

  Matrix gradient(arma::size(net.Parameters()));
  Adam adam(gradient);
  const auto step = [&](std::int64_t batch) {
    const double loss = net.EvaluateWithGradient(net.Parameters(), batch * batch_size, gradient, batch_size);
    adam.step(net.Parameters(), gradient);
    return loss;
  };
  serve_as_peer(step, std::identity());
}

void regress(const std::vector<std::size_t>& widths, const Tensors& tensors) {
  Network<mlpack::MeanSquaredErrorType<Matrix>> net(
      mlpack::MeanSquaredErrorType<Matrix>(/*reduction=*/false));
  add_layers<mlpack::TanH<Matrix>>(net, widths);
  train(net, tensors);
}

void classify(const std::vector<std::size_t>& channels, const std::vector<std::size_t>& widths,
              const Tensors& tensors) {
  Network<mlpack::NegativeLogLikelihoodType<Matrix>> net(
      mlpack::NegativeLogLikelihoodType<Matrix>(/*reduction=*/false));
  if (!channels.empty()) net.InputDimensions() = {28, 28, 1};
  for (const std::size_t maps : channels) {
    net.Add<mlpack::Convolution<Matrix>>(maps, 3, 3, 1, 1, 1, 1);
    net.Add<mlpack::ReLU<Matrix>>();
    net.Add<mlpack::MaxPooling<Matrix>>(2, 2, 2, 2);
  }
  add_layers<mlpack::ReLU<Matrix>>(net, widths);
  net.Add<mlpack::LogSoftMax<Matrix>>();
  train(net, tensors);
}

void update_only(const Tensors& tensors) {
  Matrix weights(100'000, 100), gradient(100'000, 100);
  for (int i = 0; i < 100; ++i) {
    tensors.at("weight." + std::to_string(i)).read_into(weights.colptr(i));
    tensors.at("grad." + std::to_string(i)).read_into(gradient.colptr(i));
  }
  Adam adam(weights);
  const auto step = [&](std::int64_t batch) {
    adam.step(weights, gradient);
    return batch;
  };
  serve_as_peer(step, [&](std::int64_t /*batch*/) { return arma::mean(weights.col(0) % gradient.col(0)); });
}

void product(const Tensors& tensors) {
  const Matrix a = read_columns(tensors.at("a"), 1), b = read_columns(tensors.at("b"), 1);
  Matrix c;
  serve_as_peer([&](std::int64_t /*batch*/) { return (c = b * a)(0, 0); }, std::identity());
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const Tensors tensors = shared_tensors(argv[1]);
  const std::map<std::string, std::function<void()>> workloads{
      {"airfoil", [&] { regress({1}, tensors); }},
      {"tiny_mlp", [&] { regress({64, 64, 1}, tensors); }},
      {"mlp", [&] { classify({}, {256, 128, 10}, tensors); }},
      {"wide_mlp", [&] { classify({}, {2048, 2048, 10}, tensors); }},
      {"cnn", [&] { classify({32, 64}, {10}, tensors); }},
      {"adam_10m", [&] { update_only(tensors); }},
      {"product_768", [&] { product(tensors); }},
      {"product_2048", [&] { product(tensors); }}};
  workloads.at(argv[2])();
}
