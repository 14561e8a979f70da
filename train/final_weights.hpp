// Switches a model between the weights that it trains at and those that it is validated and returned with.
#pragma once

#include <gradus/lib/core/random.hpp>
#include <gradus/nn/layers/normalization.hpp>
#include <gradus/nn/modes.hpp>
#include <gradus/train/fit.hpp>

#include <algorithm>
#include <list>
#include <set>
#include <utility>

namespace gradus::train::detail {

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

/// The two differ with averaged weights and with Schedule-Free.
class FinalWeights {
 public:
  FinalWeights(nn::Module& model, optim::Optimizer& optimizer, optim::AveragedWeights* average)
      : model_(model), optimizer_(optimizer), average_(average) {}

  /// Puts them into the model. False if they are the training weights.
  bool apply() {
    const Parameters parameters = model_.parameters();
    const std::uint64_t before = write_count(parameters);
    optimizer_.eval();
    if (average_ != nullptr) average_->apply();
    return write_count(parameters) != before;
  }

  /// Estimates anew the statistics of the BatchNorm layers that are in training mode, from some batches of
  /// the loader's data, each as large as one of `ranks` shares.
  void update_batch_norm(const data::DataLoader& loader, int ranks, const Objective& objective) {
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

  /// Gives the model its training weights and statistics back, bit for bit.
  void restore() {
    for (const auto& [statistic, earlier] : std::exchange(held_, {})) statistic.copy_(earlier);
    if (average_ != nullptr) average_->restore();
    optimizer_.train();
  }

 private:
  /// As many as a running mean with BatchNorm's default momentum of 0.1 is worth.
  static constexpr int64_t batches_for_statistics = 20;

  /// Goes up when any parameter is written to.
  static std::uint64_t write_count(const Parameters& parameters) {
    std::uint64_t count = 0;
    for (const Parameter& p : parameters) count += p.array().storage().version;
    return count;
  }

  nn::Module& model_;
  optim::Optimizer& optimizer_;
  optim::AveragedWeights* average_;
  std::vector<std::pair<Tensor, Tensor>> held_;  // Each statistic that was estimated, and its earlier value.
};

}  // namespace gradus::train::detail
