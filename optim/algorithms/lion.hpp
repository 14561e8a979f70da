// Lion: the options and the formula. The update is in lion_rule.hpp.
#pragma once

#include <gradus/optim/fused.hpp>

namespace gradus::optim {

struct LionOptions {
  double lr = 1e-4, beta1 = 0.9, beta2 = 0.99, weight_decay = 0;

  static constexpr std::string_view name = "Lion";
  void members(Visitor& visit) {
    visit("lr", lr, non_negative);
    visit("beta1", beta1, fraction);
    visit("beta2", beta2, fraction);
    visit("weight_decay", weight_decay, non_negative);
  }
};

/// Moves every element by the same amount, and keeps half as much state as Adam:
///
///     p -= lr (sign(beta1 m + (1 - beta1) g) + weight_decay p)
///     m = beta2 m + (1 - beta2) g
///
/// Chen et al. 2023, "Symbolic discovery of optimization algorithms".
using Lion = Fused<LionOptions>;

}  // namespace gradus::optim
