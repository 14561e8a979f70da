// Adadelta: the options and the formula. The update is in adadelta_rule.hpp.
#pragma once

#include <gradus/optim/fused.hpp>

namespace gradus::optim {

struct AdadeltaOptions {
  double lr = 1, rho = 0.9, eps = 1e-6, weight_decay = 0;
  bool maximize = false;

  static constexpr std::string_view name = "Adadelta";
  void members(Visitor& visit) {
    visit("lr", lr, non_negative);
    visit("rho", rho, fraction);
    visit("eps", eps, positive);
    visit("weight_decay", weight_decay, non_negative);
    visit("maximize", maximize);
  }
};

/// Sizes each step by the earlier ones, so that it needs no rate; the paper's form is lr = 1.
///
///     g = grad + weight_decay p
///     s = rho s + (1 - rho) g^2
///     d = sqrt(u + eps) / sqrt(s + eps) g
///     u = rho u + (1 - rho) d^2
///     p -= lr d
///
/// Zeiler 2012, "ADADELTA: an adaptive learning rate method".
using Adadelta = Fused<AdadeltaOptions>;

}  // namespace gradus::optim
