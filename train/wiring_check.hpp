// The check of fit's first batch: that each weight which the model uses can be trained.
#pragma once

#include <gradus/nn/module.hpp>
#include <gradus/optim/optimizer.hpp>

namespace gradus::train {

/// Watches the batch that runs while it lives. It runs nothing itself, and changes no result.
class WiringCheck {
 public:
  WiringCheck(nn::Module& model, const optim::Optimizer& optimizer)
      : model_(model), optimizer_(optimizer), inspection_(model) {}

  /// Call it after backward(), once the loss is dropped. It is an Error if the model used a parameter or a
  /// layer that members() doesn't list, or if the optimizer was made for other tensors than the model's.
  void finish() const;

 private:
  const nn::Module& model_;
  const optim::Optimizer& optimizer_;
  nn::detail::Inspection inspection_;
};

}  // namespace gradus::train
