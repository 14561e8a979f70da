#pragma once

#include <gradus/optim/optimizer.hpp>

namespace gradus::optim {

struct AdagradOptions {
  double lr = 1e-2, lr_decay = 0, weight_decay = 0, initial_accumulator_value = 0, eps = 1e-10;
  bool maximize = false;
  bool eps_inside_root = false;  ///< The textbook form, sqrt(s + eps).

  static constexpr std::string_view name = "Adagrad";
  void members(Visitor& visit);
};

/// Each element's rate falls with the sum of its squared gradients:
///
///     g = grad + weight_decay p
///     s += g^2
///     p -= lr / (1 + (t - 1) lr_decay) g / (sqrt(s) + eps)
///
/// Duchi, Hazan and Singer 2011,
/// "Adaptive subgradient methods for online learning and stochastic optimization".
class Adagrad final : public OptimizerWith<AdagradOptions> {
 public:
  using OptimizerWith::OptimizerWith;

 private:
  [[nodiscard]] Layout layout_of(const Slot& slot) const override;
  void update_all(ActiveSlots active) override;
};

}  // namespace gradus::optim
