// NAdam: the options and the formula. The update is in nadam_rule.hpp.
#pragma once

#include <gradus/optim/algorithms/adam.hpp>

namespace gradus::optim {

struct NAdamOptions {
  double lr = 2e-3, beta1 = 0.9, beta2 = 0.999, eps = 1e-8, weight_decay = 0, momentum_decay = 4e-3;
  bool decoupled_weight_decay = false, maximize = false;

  static constexpr std::string_view name = "NAdam";
  void members(Visitor& visit) {
    visit_adam_options(*this, visit);
    visit("momentum_decay", momentum_decay, non_negative);
    visit("decoupled_weight_decay", decoupled_weight_decay);
    visit("maximize", maximize);
  }
};

/// Adam with Nesterov's look-ahead and a momentum that warms up. With m and v' as in Adam:
///
///     mu(t) = beta1 (1 - 0.96^(t momentum_decay) / 2)           P(t) = mu(1) ... mu(t)
///     p -= lr (mu(t + 1) m / (1 - P(t + 1)) + (1 - mu(t)) g / (1 - P(t))) / (sqrt(v') + eps)
///
/// Dozat 2016, "Incorporating Nesterov momentum into Adam".
using NAdam = Fused<NAdamOptions>;

}  // namespace gradus::optim
