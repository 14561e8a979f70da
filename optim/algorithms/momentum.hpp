// Momentum: the options and the formula. The update is in momentum_rule.hpp.
#pragma once

#include <gradus/optim/fused.hpp>

namespace gradus::optim {

struct MomentumOptions {
  double lr = 1e-2, beta = 0.9, weight_decay = 0;
  bool nesterov = false, maximize = false;

  static constexpr std::string_view name = "Momentum";
  void members(Visitor& visit) {
    visit("lr", lr, non_negative);
    visit("beta", beta, fraction);
    visit("weight_decay", weight_decay, non_negative);
    visit("nesterov", nesterov);
    visit("maximize", maximize);
  }
};

/// Momentum as textbooks give it, a moving average of the gradient. At the same rate its steps are 1 - beta
/// times as long as those of SGD with momentum.
///
///     g = grad + weight_decay p
///     v = beta v + (1 - beta) g                 (v starts at 0)
///     p -= lr v                                 (Nesterov: p -= lr (beta v + (1 - beta) g))
///
/// Polyak 1964, "Some methods of speeding up the convergence of iteration methods".
using Momentum = Fused<MomentumOptions>;

}  // namespace gradus::optim
