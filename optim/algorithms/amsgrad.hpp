#pragma once

#include <gradus/optim/algorithms/adam.hpp>

namespace gradus::optim {

struct AMSGradOptions {
  double lr = 1e-3, beta1 = 0.9, beta2 = 0.999, eps = 1e-8, weight_decay = 0;
  bool maximize = false;

  static constexpr std::string_view name = "AMSGrad";
  void members(Visitor& visit);
  [[nodiscard]] AdamOptions as_adam() const;
};

/// Adam that divides by the largest second moment so far, as Adam with `.amsgrad` does:
///
///     w = max(w, v)
///     p -= lr m' / (sqrt(w / (1 - beta2^t)) + eps)
///
/// Reddi, Kale and Kumar 2018, "On the convergence of Adam and beyond".
class AMSGrad final : public OptimizerWith<AMSGradOptions> {
 public:
  using OptimizerWith::OptimizerWith;

 private:
  [[nodiscard]] Layout layout_of(const Slot& slot) const override;
  void update_all(ActiveSlots active) override;
};

}  // namespace gradus::optim
