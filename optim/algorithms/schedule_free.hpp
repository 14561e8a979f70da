// Schedule-Free AdamW: the options and the formula. The update is in schedule_free_rule.hpp.
#pragma once

#include <gradus/optim/fused.hpp>

namespace gradus::optim {

struct ScheduleFreeAdamWOptions {
  double lr = 2.5e-3;
  int64_t warmup_steps = 0;
  double beta1 = 0.9, beta2 = 0.999, eps = 1e-8, weight_decay = 0, weight_lr_power = 2;

  static constexpr std::string_view name = "ScheduleFreeAdamW";
  void members(Visitor& visit) {
    visit("lr", lr, non_negative);
    visit("warmup_steps", warmup_steps, non_negative);
    visit("beta1", beta1, {.low = 0, .high = 1, .excludes_low = true, .excludes_high = true});
    visit("beta2", beta2, fraction);
    visit("eps", eps, non_negative);
    visit("weight_decay", weight_decay, non_negative);
    visit("weight_lr_power", weight_lr_power, non_negative);
  }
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
class ScheduleFreeAdamW final : public Fused<ScheduleFreeAdamWOptions> {
 public:
  using Fused::Fused;

  /// Going there and back changes no bit. Training goes on from any weights that were changed in between.
  void eval() override;
  void train() override;

 private:
  void update_all(ActiveSlots active) override;
  /// x, from the state's y and z.
  [[nodiscard]] Tensor average_of(const Slot& slot) const;
};

}  // namespace gradus::optim
