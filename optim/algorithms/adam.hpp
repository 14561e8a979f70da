// Adam, AdamW and AMSGrad: the options and the formula. The update is in adam_rule.hpp.
#pragma once

#include <gradus/optim/fused.hpp>

namespace gradus::optim {

/// The options that Adam and its relatives have in common.
template <class Options>
void visit_adam_options(Options& options, Visitor& visit) {
  visit("lr", options.lr, non_negative);
  visit("beta1", options.beta1, fraction);
  visit("beta2", options.beta2, fraction);
  visit("eps", options.eps, non_negative);
  visit("weight_decay", options.weight_decay, non_negative);
}

struct AdamOptions {
  double lr = 1e-3, beta1 = 0.9, beta2 = 0.999, eps = 1e-8, weight_decay = 0;
  bool amsgrad = false, maximize = false, decoupled_weight_decay = false;
  bool eps_inside_root = false;  ///< The textbook form, sqrt(v' + eps).

  static constexpr std::string_view name = "Adam";
  void members(Visitor& visit) {
    visit_adam_options(*this, visit);
    visit("amsgrad", amsgrad);
    visit("maximize", maximize);
    visit("decoupled_weight_decay", decoupled_weight_decay);
    visit("eps_inside_root", eps_inside_root);
  }
};

/// Moving averages of the gradient and of its square, corrected for starting at zero:
///
///     g = grad + weight_decay p
///     m = beta1 m + (1 - beta1) g               m' = m / (1 - beta1^t)
///     v = beta2 v + (1 - beta2) g^2             v' = v / (1 - beta2^t)
///     p -= lr m' / (sqrt(v') + eps)
///
/// Kingma and Ba 2015, "Adam: a method for stochastic optimization".
using Adam = Fused<AdamOptions>;

struct AdamWOptions {
  double lr = 1e-3, beta1 = 0.9, beta2 = 0.999, eps = 1e-8, weight_decay = 1e-2;
  bool amsgrad = false, maximize = false;

  static constexpr std::string_view name = "AdamW";
  void members(Visitor& visit) {
    visit_adam_options(*this, visit);
    visit("amsgrad", amsgrad);
    visit("maximize", maximize);
  }
  [[nodiscard]] AdamOptions as_adam() const {
    return {lr, beta1, beta2, eps, weight_decay, amsgrad, maximize, /*decoupled_weight_decay=*/true};
  }
};

/// Adam with the weight decay applied to the weights, not to the gradient:
///
///     p *= 1 - lr weight_decay
///     p -= lr m' / (sqrt(v') + eps)             (m' and v' as in Adam, of the plain gradient)
///
/// Loshchilov and Hutter 2019, "Decoupled weight decay regularization".
using AdamW = Fused<AdamWOptions>;

struct AMSGradOptions {
  double lr = 1e-3, beta1 = 0.9, beta2 = 0.999, eps = 1e-8, weight_decay = 0;
  bool maximize = false;

  static constexpr std::string_view name = "AMSGrad";
  void members(Visitor& visit) {
    visit_adam_options(*this, visit);
    visit("maximize", maximize);
  }
  [[nodiscard]] AdamOptions as_adam() const {
    return {lr, beta1, beta2, eps, weight_decay, /*amsgrad=*/true, maximize};
  }
};

/// Adam that divides by the largest second moment so far, as Adam with `.amsgrad` does:
///
///     w = max(w, v)
///     p -= lr m' / (sqrt(w / (1 - beta2^t)) + eps)
///
/// Reddi, Kale and Kumar 2018, "On the convergence of Adam and beyond".
using AMSGrad = Fused<AMSGradOptions>;

}  // namespace gradus::optim
