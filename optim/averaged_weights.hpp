// An exponential moving average of a model's weights.
#pragma once

#include <gradus/autograd/parameters.hpp>

namespace gradus::optim {

struct AveragedWeightsOptions {
  double decay = 0.999;
};

/// A moving average of a model's weights, which often predicts better than the weights themselves. The first
/// update copies them; after that, average = decay average + (1 - decay) weight.
///
/// A decay above 0.9 would leave a short run with mostly its first weights, so it warms up: after t updates
/// it is at most (1 + t) / (10 + t), and the average spans about the last tenth of the run.
class AveragedWeights {
 public:
  explicit AveragedWeights(const Parameters& parameters, const AveragedWeightsOptions& options = {});

  /// Call it after each optimizer step.
  void update();
  /// Puts the averages into the model, and holds on to its own weights. Before the first update, and when
  /// they are in already, it does nothing.
  void apply();
  /// Gives the model its own weights back, bit for bit. Any that were changed since apply() stay, and their
  /// averages start again from them.
  void restore();

  [[nodiscard]] StateDict state_dict() const;
  void load_state_dict(const StateDict& saved);

 private:
  /// The model may have been converted, or given a new head, since the last call.
  void follow_parameters();

  Parameters parameters_;
  std::vector<Tensor> averages_;  // Empty before the first update.
  std::vector<Tensor> held_;      // The model's own weights, while the averages are in it.
  double decay_;
  int64_t updates_ = 0;
};

}  // namespace gradus::optim
