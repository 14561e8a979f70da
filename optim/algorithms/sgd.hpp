// SGD: the options and the formula. The update is in sgd_rule.hpp.
#pragma once

#include <gradus/optim/fused.hpp>

namespace gradus::optim {

struct SGDOptions {
  double lr = 1e-3, momentum = 0, dampening = 0, weight_decay = 0;
  bool nesterov = false, maximize = false;

  static constexpr std::string_view name = "SGD";
  void members(Visitor& visit) {
    visit("lr", lr, non_negative);
    visit("momentum", momentum, fraction);
    visit("dampening", dampening, unit_interval);
    visit("weight_decay", weight_decay, non_negative);
    visit("nesterov", nesterov);
    visit("maximize", maximize);
  }
  void check() const {
    if (nesterov && (momentum == 0 || dampening != 0)) {
      fail("SGD: nesterov needs a momentum and no dampening, got momentum ", momentum, " and dampening ",
           dampening);
    }
  }
};

/// Gradient descent on whatever batch made the gradient, with PyTorch's momentum:
///
///     g = grad + weight_decay p
///     v = momentum v + (1 - dampening) g        (the first v is g)
///     p -= lr v                                 (Nesterov: p -= lr (g + momentum v))
///
/// Sutskever et al. 2013, "On the importance of initialization and momentum in deep learning".
using SGD = Fused<SGDOptions>;

}  // namespace gradus::optim
