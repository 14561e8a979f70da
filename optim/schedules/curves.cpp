// The library's schedules, each a curve in closed form.
#include <gradus/optim/schedules/schedule.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace gradus::optim {
namespace {

double real(int64_t count) { return static_cast<double>(count); }

/// From `from` at progress 0 to `to` at progress 1.
double anneal(Anneal shape, double from, double to, double progress) {
  if (shape == Anneal::linear) return from + (to - from) * progress;
  return to + (from - to) * (1 + std::cos(std::numbers::pi * progress)) / 2;
}

}  // namespace

// Each constructor checks its options before follow() touches the optimizer.

StepLR::StepLR(Optimizer& optimizer, int64_t step_size, const DecayOptions& o) : Schedule(optimizer) {
  positive.check("StepLR", "step_size", step_size);
  non_negative.check("StepLR", "gamma", o.gamma);
  follow([=](int64_t step, double base) { return Point{base * std::pow(o.gamma, real(step / step_size))}; });
}

MultiStepLR::MultiStepLR(Optimizer& optimizer, std::vector<int64_t> milestones, const DecayOptions& o)
    : Schedule(optimizer) {
  for (const int64_t milestone : milestones) non_negative.check("MultiStepLR", "a milestone", milestone);
  non_negative.check("MultiStepLR", "gamma", o.gamma);
  std::ranges::sort(milestones);
  follow([=](int64_t step, double base) {
    const int64_t passed = std::ranges::upper_bound(milestones, step) - milestones.begin();
    return Point{base * std::pow(o.gamma, real(passed))};
  });
}

ExponentialLR::ExponentialLR(Optimizer& optimizer, double gamma) : Schedule(optimizer) {
  non_negative.check("ExponentialLR", "gamma", gamma);
  follow([=](int64_t step, double base) { return Point{base * std::pow(gamma, real(step))}; });
}

CosineAnnealingLR::CosineAnnealingLR(Optimizer& optimizer, int64_t t_max, const CosineAnnealingOptions& o)
    : Schedule(optimizer) {
  positive.check("CosineAnnealingLR", "t_max", t_max);
  non_negative.check("CosineAnnealingLR", "eta_min", o.eta_min);
  follow([=](int64_t step, double base) {
    return Point{anneal(Anneal::cos, base, o.eta_min, real(step) / real(t_max))};
  });
}

LinearLR::LinearLR(Optimizer& optimizer, const LinearLROptions& o) : Schedule(optimizer) {
  non_negative.check("LinearLR", "start_factor", o.start_factor);
  non_negative.check("LinearLR", "end_factor", o.end_factor);
  non_negative.check("LinearLR", "total_iters", o.total_iters);
  follow([o](int64_t step, double base) {
    const double progress = step < o.total_iters ? real(step) / real(o.total_iters) : 1;
    return Point{base * anneal(Anneal::linear, o.start_factor, o.end_factor, progress)};
  });
}

OneCycleLR::OneCycleLR(Optimizer& optimizer, double max_lr, int64_t total_steps, const OneCycleOptions& o)
    : Schedule(optimizer) {
  non_negative.check("OneCycleLR", "max_lr", max_lr);
  positive.check("OneCycleLR", "total_steps", total_steps);
  unit_interval.check("OneCycleLR", "pct_start", o.pct_start);
  fraction.check("OneCycleLR", "base_momentum", o.base_momentum);
  fraction.check("OneCycleLR", "max_momentum", o.max_momentum);
  positive.check("OneCycleLR", "div_factor", o.div_factor);
  positive.check("OneCycleLR", "final_div_factor", o.final_div_factor);
  const double first_base = optimizer.initial_lr();
  const double top = o.pct_start * real(total_steps) - 1, end = real(total_steps - 1);
  const Curve curve = [=](int64_t step, double base) {
    const double peak = first_base > 0 ? max_lr * (base / first_base) : max_lr, first = peak / o.div_factor;
    const double at = std::min(real(step), end);
    // Both halves are measured from the peak; a cosine is the same read from either end.
    const bool rising = at <= top;
    const double away = at == top ? 0 : rising ? 1 - at / top : (at - top) / (end - top);
    Point point{anneal(o.anneal_strategy, peak, rising ? first : first / o.final_div_factor, away)};
    if (o.cycle_momentum) point.momentum = anneal(o.anneal_strategy, o.base_momentum, o.max_momentum, away);
    return point;
  };
  follow(curve, Start::initial_rate);
}

LambdaLR::LambdaLR(Optimizer& optimizer, const std::function<double(int64_t)>& factor) : Schedule(optimizer) {
  if (!factor) fail("LambdaLR: the function is empty");
  follow([factor](int64_t step, double base) { return Point{base * factor(step)}; }, Start::initial_rate);
}

}  // namespace gradus::optim
