#pragma once

#include <gradus/optim/optimizer.hpp>

namespace gradus::optim {

struct AdadeltaOptions {
  double lr = 1, rho = 0.9, eps = 1e-6, weight_decay = 0;
  bool maximize = false;

  static constexpr std::string_view name = "Adadelta";
  void members(Visitor& visit);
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
class Adadelta final : public OptimizerWith<AdadeltaOptions> {
 public:
  using OptimizerWith::OptimizerWith;

 private:
  [[nodiscard]] Layout layout_of(const Slot& slot) const override;
  void update_all(ActiveSlots active) override;
};

}  // namespace gradus::optim
