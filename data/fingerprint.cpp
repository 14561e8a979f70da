// A data set's fingerprint: sums over a bounded number of its samples.
#include <gradus/data/fingerprint.hpp>

#include <gradus/autograd/factories.hpp>
#include <gradus/autograd/mode.hpp>
#include <gradus/lib/core/random.hpp>

#include <algorithm>
#include <cmath>
#include <vector>

namespace gradus::data {
namespace {

constexpr int64_t fingerprint_batch = 16, fingerprint_samples = 2048, fingerprint_elements = 1 << 20;

struct Projection {
  Generator weights;
  double total = 0, squares = 0;

  void add(const Tensor& values) {
    if (!values.defined()) return;
    for (const double value : values.to_vector<double>()) {
      const double finite = std::isfinite(value) ? value : 1;
      total += finite * (weights.uniform() - 0.5);
      squares += finite * finite;
    }
  }
};

bool is_same_fingerprint(const Tensor& a, const Tensor& b) {
  constexpr double rounding = 1e-6;  // Of the norm: several times what f32 rounding of each element gives.
  const std::vector<double> x = a.to_vector<double>(), y = b.to_vector<double>();
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double norm = x[i / 2 * 2 + 1];
    if (std::abs(x[i] - y[i]) > rounding * norm) return false;
  }
  return true;
}

}  // namespace

Tensor fingerprint(const DataLoader& loader) {
  loader.stop_workers();
  const Dataset& dataset = loader.dataset();
  const NoGrad no_grad;
  const GeneratorGuard borrowed;
  default_generator().manual_seed(0);
  const int64_t size = dataset.size(), samples = std::min(size, fingerprint_samples);
  const int64_t batches = ceil_div(samples, fingerprint_batch);
  Projection inputs, targets;
  // Each batch spans the entire set, so that stopping early leaves no part of it unseen.
  for (int64_t first = 0, elements = 0; first < batches && elements < fingerprint_elements; ++first) {
    std::vector<int64_t> indices;
    for (int64_t i = first; i < samples; i += batches)
      indices.push_back(i * (size / samples) + i * (size % samples) / samples);
    const Batch batch = dataset.batch(indices, 0);
    inputs.add(batch.inputs);
    targets.add(batch.targets);
    for (const Tensor& part : {batch.inputs, batch.targets}) elements += part.defined() ? part.numel() : 0;
  }
  return tensor({{inputs.total, std::sqrt(inputs.squares)}, {targets.total, std::sqrt(targets.squares)}},
                DType::f64);
}

bool differs(const DataLoader& loader, const Tensor& expected) {
  const Tensor found = fingerprint(loader);
  return !is_same_fingerprint(found, expected) && is_same_fingerprint(found, fingerprint(loader));
}

}  // namespace gradus::data
