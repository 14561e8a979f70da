// Newton's method, with the exact Hessian.
#pragma once

#include <gradus/optim/optimizer.hpp>

namespace gradus::optim {

struct NewtonOptions {
  double lr = 1, damping = 0;

  static constexpr std::string_view name = "Newton";
  void members(Visitor& visit) {
    visit("lr", lr, non_negative);
    visit("damping", damping, non_negative);
  }
};

/// Newton's method, with the Hessian H from autograd. It reaches the minimum of a quadratic in one step.
///
///     p -= lr (H + damping I)^-1 g
///
/// It takes a backward pass for each element, so it is for small problems. All parameters form one group, and
/// the closure must not call backward().
class Newton final : public OptimizerWith<NewtonOptions> {
 public:
  using OptimizerWith::OptimizerWith;

  static constexpr int64_t max_elements = 4096;

  using Optimizer::step;
  Tensor step(const Closure& closure) override;
  [[nodiscard]] bool needs_closure() const override { return true; }

 private:
  [[nodiscard]] Layout layout_of(const Slot& /*slot*/) const override { return {}; }
  void update_all(ActiveSlots /*active*/) override {}
};

}  // namespace gradus::optim
