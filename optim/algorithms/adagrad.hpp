// Adagrad: the options and the formula. The update is in adagrad_rule.hpp.
#pragma once

#include <gradus/optim/fused.hpp>

namespace gradus::optim {

struct AdagradOptions {
  double lr = 1e-2, lr_decay = 0, weight_decay = 0, initial_accumulator_value = 0, eps = 1e-10;
  bool maximize = false;
  bool eps_inside_root = false;  ///< The textbook form, sqrt(s + eps).

  static constexpr std::string_view name = "Adagrad";
  void members(Visitor& visit) {
    visit("lr", lr, non_negative);
    visit("lr_decay", lr_decay, non_negative);
    visit("weight_decay", weight_decay, non_negative);
    visit("initial_accumulator_value", initial_accumulator_value, non_negative);
    visit("eps", eps, non_negative);
    visit("maximize", maximize);
    visit("eps_inside_root", eps_inside_root);
  }
};

/// Each element's rate falls with the sum of its squared gradients:
///
///     g = grad + weight_decay p
///     s += g^2
///     p -= lr / (1 + (t - 1) lr_decay) g / (sqrt(s) + eps)
///
/// Duchi, Hazan and Singer 2011,
/// "Adaptive subgradient methods for online learning and stochastic optimization".
using Adagrad = Fused<AdagradOptions>;

}  // namespace gradus::optim
