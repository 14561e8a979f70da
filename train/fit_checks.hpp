// The mistakes that fit finds before its first step.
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

}  // namespace gradus::train::detail
