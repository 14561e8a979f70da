// RAdam: the options and the formula. The update is in radam_rule.hpp.
#pragma once

#include <gradus/optim/algorithms/adam.hpp>

namespace gradus::optim {

struct RAdamOptions {
  double lr = 1e-3, beta1 = 0.9, beta2 = 0.999, eps = 1e-8, weight_decay = 0;
  bool decoupled_weight_decay = false, maximize = false;

  static constexpr std::string_view name = "RAdam";
  void members(Visitor& visit) {
    visit_adam_options(*this, visit);
    visit("decoupled_weight_decay", decoupled_weight_decay);
    visit("maximize", maximize);
  }
};

/// Adam that trusts its second moment only as far as that has seen enough gradients. With Adam's m' and v:
///
///     R = 2 / (1 - beta2) - 1                   r = R - 2 t beta2^t / (1 - beta2^t)
///     r <= 5:  p -= lr m'
///     r > 5:   p -= lr m' sqrt((r - 4) (r - 2) R / ((R - 4) (R - 2) r)) sqrt(1 - beta2^t) / (sqrt(v) + eps)
///
/// Liu et al. 2020, "On the variance of the adaptive learning rate and beyond".
using RAdam = Fused<RAdamOptions>;

}  // namespace gradus::optim
