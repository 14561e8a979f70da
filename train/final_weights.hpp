// Switches a model between the weights that it trains at and those that it is validated and returned with.
#pragma once

#include <gradus/train/fit.hpp>

namespace gradus::train::detail {

/// The two differ with averaged weights and with Schedule-Free.
class FinalWeights {
 public:
  FinalWeights(nn::Module& model, optim::Optimizer& optimizer, optim::AveragedWeights* average)
      : model_(model), optimizer_(optimizer), average_(average) {}

  /// Puts them into the model. False if they are the training weights.
  bool apply();
  /// Estimates anew the statistics of the BatchNorm layers that are in training mode, from some batches of
  /// the loader's data, each as large as one of `ranks` shares.
  void update_batch_norm(const data::DataLoader& loader, int ranks, const Objective& objective);
  /// Gives the model its training weights and statistics back, bit for bit.
  void restore();

 private:
  nn::Module& model_;
  optim::Optimizer& optimizer_;
  optim::AveragedWeights* average_;
  std::vector<std::pair<Tensor, Tensor>> held_;  // Each statistic that was estimated, and its earlier value.
};

}  // namespace gradus::train::detail
