#include <gradus/optim/algorithms/schedule_free.hpp>

#include <gradus/autograd/mode.hpp>
#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/optim/vectors.hpp>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/optim/algorithms/schedule_free.cpp>
#include <hwy/foreach_target.h>

#include <gradus/optim/fused.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

struct ScheduleFreeAdamWRule {
  Root root;
  double beta1, beta2, weight_decay, rate, unbias, share;
  bool first;

  ScheduleFreeAdamWRule(const optim::ScheduleFreeAdamWOptions& o, optim::State& state)
      : root{o.eps},
        beta1(o.beta1),
        beta2(o.beta2),
        weight_decay(o.weight_decay),
        rate(o.lr),
        first(state.step == 1) {
    const std::span<double> numbers = state.numbers();
    unbias = 1 / (1 - optim::running_power(beta2, state.step, numbers.first(2)));
    if (state.step < o.warmup_steps)
      rate *= static_cast<double>(state.step) / static_cast<double>(o.warmup_steps);
    double &peak = numbers[2], &weight = numbers[3], &weight_sum = numbers[4];
    if (rate > peak) {
      peak = rate;
      weight = std::pow(peak, o.weight_lr_power);
    }
    weight_sum += weight;
    share = weight_sum > 0 ? weight / weight_sum : 0;
  }

  template <class T>
  HWY_INLINE Vec<T> operator()(Vec<T> y, Vec<T> g, const auto& moments) const {
    const Vec<T> z = first ? y : moments[0];
    const Vec<T> direction = fma(weight_decay, y, g / root(moments.average(1, g * g, beta2) * unbias));
    moments.keep(0, fma(-rate, direction, z));
    // The three lines of the rule, with x eliminated.
    return fma(-rate * (1 - beta1 * (1 - share)), direction, lerp(y, z, share));
  }
};

void schedule_free_step(optim::ActiveSlots active, std::span<const optim::ScheduleFreeAdamWOptions> groups) {
  fused_step<ScheduleFreeAdamWRule>(active, groups);
}

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::optim {

using namespace kernel;
HWY_EXPORT(schedule_free_step);

void ScheduleFreeAdamWOptions::members(Visitor& visit) {
  visit("lr", lr, non_negative);
  visit("warmup_steps", warmup_steps, non_negative);
  visit("beta1", beta1, {.low = 0, .high = 1, .excludes_low = true, .excludes_high = true});
  visit("beta2", beta2, fraction);
  visit("eps", eps, non_negative);
  visit("weight_decay", weight_decay, non_negative);
  visit("weight_lr_power", weight_lr_power, non_negative);
}

// "y" is in use only between eval() and train().
Layout ScheduleFreeAdamW::layout_of(const Slot& /*slot*/) const {
  return {"z",
          "exp_avg_sq",
          "y",
          Field::number("beta2"),
          Field::number("beta2_power"),
          Field::number("peak_lr"),
          Field::number("weight"),
          Field::number("weight_sum"),
          Field::number("evaluating")};
}

Tensor ScheduleFreeAdamW::average_of(const Slot& slot) const {
  const Tensor& y = slot.state["y"];
  return y + (slot.state["z"] - y) * (1 - 1 / options(slot.group).beta1);
}

void ScheduleFreeAdamW::eval() {
  const NoGrad no_grad;
  for (Slot& slot : slots()) {
    lay_out(slot);
    if (slot.state.step == 0 || std::exchange(slot.state.number("evaluating"), 1) != 0) continue;
    slot.state["y"].copy_(slot.parameter);
    slot.parameter.copy_(average_of(slot));
  }
}

void ScheduleFreeAdamW::train() {
  const NoGrad no_grad;
  for (Slot& slot : slots()) {
    lay_out(slot);
    if (std::exchange(slot.state.number("evaluating"), 0) == 0) continue;
    if (has_same_values(slot.parameter, average_of(slot))) {
      slot.parameter.copy_(slot.state["y"]);
    } else {
      slot.state["z"].copy_(slot.parameter);
    }
  }
}

void ScheduleFreeAdamW::update_all(ActiveSlots active) {
  if (std::ranges::any_of(active, [](Slot* slot) { return slot->state.numbers().back() != 0; })) {
    for (Slot* slot : active) --slot->state.step;
    fail(name(), ": step() after eval(); call the optimizer's train() before the next forward pass");
  }
  GRADUS_DISPATCH(schedule_free_step)(active, group_options());
}

}  // namespace gradus::optim
#endif
