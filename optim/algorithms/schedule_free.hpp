#pragma once

#include <gradus/optim/optimizer.hpp>

namespace gradus::optim {

struct ScheduleFreeAdamWOptions {
  double lr = 2.5e-3;
  int64_t warmup_steps = 0;
  double beta1 = 0.9, beta2 = 0.999, eps = 1e-8, weight_decay = 0, weight_lr_power = 2;

  static constexpr std::string_view name = "ScheduleFreeAdamW";
  void members(Visitor& visit);
};

/// AdamW that averages its iterates in place of a decaying rate. The parameter holds y while training; call
/// eval() to put x there before testing or saving the model, and train() to go on.
///
///     rate = lr min(1, t / warmup_steps)        c = this step's share of all (peak rate)^weight_lr_power
///     z -= rate (g / (sqrt(v') + eps) + weight_decay y)         (v' as in Adam)
///     x = (1 - c) x + c z
///     y = beta1 x + (1 - beta1) z
///
/// Defazio et al. 2024, "The road less scheduled".
class ScheduleFreeAdamW final : public OptimizerWith<ScheduleFreeAdamWOptions> {
 public:
  using OptimizerWith::OptimizerWith;

  /// Going there and back changes no bit. Training goes on from any weights that were changed in between.
  void eval() override;
  void train() override;

 private:
  [[nodiscard]] Layout layout_of(const Slot& slot) const override;
  void update_all(ActiveSlots active) override;
  /// x, from the state's y and z.
  [[nodiscard]] Tensor average_of(const Slot& slot) const;
};

}  // namespace gradus::optim
