// Puts averaged or Schedule-Free weights into a model, with BatchNorm statistics that fit them.
#include <gradus/train/final_weights.hpp>

#include <gradus/lib/core/random.hpp>
#include <gradus/nn/layers/normalization.hpp>
#include <gradus/nn/modes.hpp>

#include <algorithm>
#include <list>
#include <set>
#include <utility>

namespace gradus::train::detail {
namespace {

/// As many as a running mean with BatchNorm's default momentum of 0.1 is worth.
constexpr int64_t batches_for_statistics = 20;

/// Goes up when any parameter is written to.
std::uint64_t write_count(const Parameters& parameters) {
  std::uint64_t count = 0;
  for (const Parameter& p : parameters) count += p.array().storage().version;
  return count;
}

/// Makes a BatchNorm take the plain mean of the batches that it sees, until the end of the scope.
class CumulativeStatistics {
 public:
  template <int Dimensions>
  explicit CumulativeStatistics(nn::BatchNorm<Dimensions>& layer)
      : options_(layer.options),
        momentum_(std::exchange(options_.momentum, std::nullopt)),
        counter_(layer.num_batches_tracked),
        count_(counter_.item<int64_t>()) {
    counter_.zero_();
    nn::detail::state_of(layer).training = true;
  }
  CumulativeStatistics(const CumulativeStatistics&) = delete;
  CumulativeStatistics& operator=(const CumulativeStatistics&) = delete;
  ~CumulativeStatistics() {
    options_.momentum = momentum_;
    *counter_.mutable_array().data<int64_t>() = count_;
  }

 private:
  nn::BatchNormOptions& options_;
  std::optional<double> momentum_;
  Tensor counter_;
  int64_t count_;
};

}  // namespace

bool FinalWeights::apply() {
  const Parameters parameters = model_.parameters();
  const std::uint64_t before = write_count(parameters);
  optimizer_.eval();
  if (average_ != nullptr) average_->apply();
  return write_count(parameters) != before;
}

void FinalWeights::update_batch_norm(const data::DataLoader& loader, int ranks, const Objective& objective) {
  std::set<nn::Module*> in_training;
  for (const nn::NamedModule& named : model_.named_modules()) {
    if (named.module->is_training()) in_training.insert(named.module);
  }
  const nn::EvalGuard as_in_use(model_);  // Dropout would inflate the variances.
  std::list<CumulativeStatistics> layers;
  const auto add = [&](auto* layer) {
    if (layer == nullptr || !layer->running_mean.defined()) return;
    for (const Tensor& statistic : {layer->running_mean, layer->running_var})
      held_.emplace_back(statistic, statistic.clone());
    layers.emplace_back(*layer);
  };
  for (nn::Module* module : in_training) {
    add(dynamic_cast<nn::BatchNorm1d*>(module));
    add(dynamic_cast<nn::BatchNorm2d*>(module));
  }
  if (layers.empty()) return;

  // Every rank takes the same batches, so they need not talk. A batch of one row may have no variance.
  const int64_t rows = std::min(loader.options().batch_size, loader.dataset().size());
  data::DataLoader sample =
      loader.restarted({.batch_size = std::clamp(rows / ranks, std::min<int64_t>(2, rows), rows),
                        .shuffle = true,
                        .num_workers = loader.options().num_workers,
                        .drop_last = true});
  const GeneratorGuard borrowed;
  default_generator().manual_seed(sample.position().seed);
  for (int64_t left = std::min(sample.size(), batches_for_statistics); left > 0; --left)
    objective(sample.next());
}

void FinalWeights::restore() {
  for (const auto& [statistic, earlier] : std::exchange(held_, {})) statistic.copy_(earlier);
  if (average_ != nullptr) average_->restore();
  optimizer_.train();
}

}  // namespace gradus::train::detail
