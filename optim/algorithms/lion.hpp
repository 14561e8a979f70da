#pragma once

#include <gradus/optim/optimizer.hpp>

namespace gradus::optim {

struct LionOptions {
  double lr = 1e-4, beta1 = 0.9, beta2 = 0.99, weight_decay = 0;

  static constexpr std::string_view name = "Lion";
  void members(Visitor& visit);
};

/// Moves every element by the same amount, and keeps half as much state as Adam:
///
///     p -= lr (sign(beta1 m + (1 - beta1) g) + weight_decay p)
///     m = beta2 m + (1 - beta2) g
///
/// Chen et al. 2023, "Symbolic discovery of optimization algorithms".
class Lion final : public OptimizerWith<LionOptions> {
 public:
  using OptimizerWith::OptimizerWith;

 private:
  [[nodiscard]] Layout layout_of(const Slot& slot) const override;
  void update_all(ActiveSlots active) override;
};

}  // namespace gradus::optim
