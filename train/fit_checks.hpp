// The mistakes that fit finds before its first step and during it.
#pragma once

#include <gradus/train/fit.hpp>

namespace gradus::train::detail {

/// An Error for options that are out of range, that contradict each other, or that can't be honoured.
void check_options(const nn::Module& model, const optim::Optimizer& optimizer, const FitOptions& options);

/// An Error for a schedule that seems to count epochs but would be stepped after each batch. `total_steps` is
/// 0 if the run has no set end.
void check_schedule_interval(const FitOptions& options, int64_t steps_per_epoch, int64_t total_steps);

/// An Error on each rank whose data is not rank 0's, as after a split with a seed of its own.
void check_same_data(const data::DataLoader& loader, Replicas& replicas);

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

}  // namespace gradus::train::detail
