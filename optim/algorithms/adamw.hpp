#pragma once

#include <gradus/optim/algorithms/adam.hpp>

namespace gradus::optim {

struct AdamWOptions {
  double lr = 1e-3, beta1 = 0.9, beta2 = 0.999, eps = 1e-8, weight_decay = 1e-2;
  bool amsgrad = false, maximize = false;

  static constexpr std::string_view name = "AdamW";
  void members(Visitor& visit);
  [[nodiscard]] AdamOptions as_adam() const;
};

/// Adam with the weight decay applied to the weights, not to the gradient:
///
///     p *= 1 - lr weight_decay
///     p -= lr m' / (sqrt(v') + eps)             (m' and v' as in Adam, of the plain gradient)
///
/// Loshchilov and Hutter 2019, "Decoupled weight decay regularization".
class AdamW final : public OptimizerWith<AdamWOptions> {
 public:
  using OptimizerWith::OptimizerWith;

 private:
  [[nodiscard]] Layout layout_of(const Slot& slot) const override;
  void update_all(ActiveSlots active) override;
};

}  // namespace gradus::optim
