// RMSprop: the options and the formula. The update is in rmsprop_rule.hpp.
#pragma once

#include <gradus/optim/fused.hpp>

namespace gradus::optim {

struct RMSpropOptions {
  double lr = 1e-2, alpha = 0.99, eps = 1e-8, weight_decay = 0, momentum = 0;
  bool centered = false, maximize = false;
  bool eps_inside_root = false;  ///< The textbook form, sqrt(s + eps).

  static constexpr std::string_view name = "RMSprop";
  void members(Visitor& visit) {
    visit("lr", lr, non_negative);
    visit("alpha", alpha, fraction);
    visit("eps", eps, non_negative);
    visit("weight_decay", weight_decay, non_negative);
    visit("momentum", momentum, fraction);
    visit("centered", centered);
    visit("maximize", maximize);
    visit("eps_inside_root", eps_inside_root);
  }
};

/// Divides the gradient by its recent root mean square:
///
///     g = grad + weight_decay p
///     s = alpha s + (1 - alpha) g^2             (centered: less the square of the same average of g)
///     v = momentum v + g / (sqrt(s) + eps)
///     p -= lr v
///
/// Tieleman and Hinton 2012, lecture 6.5 of "Neural networks for machine learning"; centered in Graves 2013.
using RMSprop = Fused<RMSpropOptions>;

}  // namespace gradus::optim
