#pragma once

#include <gradus/optim/optimizer.hpp>

namespace gradus::optim {

struct MomentumOptions {
  double lr = 1e-2, beta = 0.9, weight_decay = 0;
  bool nesterov = false, maximize = false;

  static constexpr std::string_view name = "Momentum";
  void members(Visitor& visit);
};

/// Momentum as textbooks give it, a moving average of the gradient. At the same rate its steps are 1 - beta
/// times as long as those of SGD with momentum.
///
///     g = grad + weight_decay p
///     v = beta v + (1 - beta) g                 (v starts at 0)
///     p -= lr v                                 (Nesterov: p -= lr (beta v + (1 - beta) g))
///
/// Polyak 1964, "Some methods of speeding up the convergence of iteration methods".
class Momentum final : public OptimizerWith<MomentumOptions> {
 public:
  using OptimizerWith::OptimizerWith;

 private:
  [[nodiscard]] Layout layout_of(const Slot& slot) const override;
  void update_all(ActiveSlots active) override;
};

}  // namespace gradus::optim
