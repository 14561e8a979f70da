// The library's schedules, each a curve in closed form.
#include <gradus/optim/schedules/schedule.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace gradus::optim {
namespace {

using Point = Schedule::Point;

double real(int64_t count) { return static_cast<double>(count); }

/// From `from` at progress 0 to `to` at progress 1.
double anneal(Anneal shape, double from, double to, double progress) {
  if (shape == Anneal::linear) return from + (to - from) * progress;
  return to + (from - to) * (1 + std::cos(std::numbers::pi * progress)) / 2;
}

// Each of these checks its options before the schedule touches the optimizer.

Schedule::Curve step_curve(int64_t step_size, double gamma) {
  positive.check("StepLR", "step_size", real(step_size));
  non_negative.check("StepLR", "gamma", gamma);
  return [=](int64_t step, double base) { return Point{base * std::pow(gamma, real(step / step_size))}; };
}

Schedule::Curve multi_step_curve(std::vector<int64_t> milestones, double gamma) {
  for (const int64_t milestone : milestones)
    non_negative.check("MultiStepLR", "a milestone", real(milestone));
  non_negative.check("MultiStepLR", "gamma", gamma);
  std::ranges::sort(milestones);
  return [=](int64_t step, double base) {
    return Point{base *
                 std::pow(gamma, real(std::ranges::upper_bound(milestones, step) - milestones.begin()))};
  };
}

Schedule::Curve exponential_curve(double gamma) {
  non_negative.check("ExponentialLR", "gamma", gamma);
  return step_curve(1, gamma);
}

Schedule::Curve cosine_curve(int64_t t_max, double eta_min) {
  positive.check("CosineAnnealingLR", "t_max", real(t_max));
  non_negative.check("CosineAnnealingLR", "eta_min", eta_min);
  return [=](int64_t step, double base) {
    return Point{anneal(Anneal::cos, base, eta_min, real(step) / real(t_max))};
  };
}

Schedule::Curve linear_curve(const LinearLROptions& o) {
  non_negative.check("LinearLR", "start_factor", o.start_factor);
  non_negative.check("LinearLR", "end_factor", o.end_factor);
  non_negative.check("LinearLR", "total_iters", real(o.total_iters));
  return [o](int64_t step, double base) {
    const double progress = step < o.total_iters ? real(step) / real(o.total_iters) : 1;
    return Point{base * anneal(Anneal::linear, o.start_factor, o.end_factor, progress)};
  };
}

Schedule::Curve one_cycle_curve(double first_base, double max_lr, int64_t total_steps,
                                const OneCycleOptions& o) {
  non_negative.check("OneCycleLR", "max_lr", max_lr);
  positive.check("OneCycleLR", "total_steps", real(total_steps));
  unit_interval.check("OneCycleLR", "pct_start", o.pct_start);
  fraction.check("OneCycleLR", "base_momentum", o.base_momentum);
  fraction.check("OneCycleLR", "max_momentum", o.max_momentum);
  positive.check("OneCycleLR", "div_factor", o.div_factor);
  positive.check("OneCycleLR", "final_div_factor", o.final_div_factor);
  const double top = o.pct_start * real(total_steps) - 1, end = real(total_steps - 1);
  return [=](int64_t step, double base) {
    const double peak = first_base > 0 ? max_lr * (base / first_base) : max_lr, first = peak / o.div_factor;
    const double at = std::min(real(step), end);
    // Both halves are measured from the peak; a cosine is the same read from either end.
    const bool rising = at <= top;
    const double away = at == top ? 0 : rising ? 1 - at / top : (at - top) / (end - top);
    Point point{anneal(o.anneal_strategy, peak, rising ? first : first / o.final_div_factor, away)};
    if (o.cycle_momentum) point.momentum = anneal(o.anneal_strategy, o.base_momentum, o.max_momentum, away);
    return point;
  };
}

Schedule::Curve lambda_curve(const std::function<double(int64_t)>& factor) {
  if (!factor) fail("LambdaLR: the function is empty");
  return [factor](int64_t step, double base) { return Point{base * factor(step)}; };
}

}  // namespace

StepLR::StepLR(Optimizer& optimizer, int64_t step_size, const DecayOptions& options)
    : Schedule(optimizer, step_curve(step_size, options.gamma)) {}

MultiStepLR::MultiStepLR(Optimizer& optimizer, const std::vector<int64_t>& milestones,
                         const DecayOptions& options)
    : Schedule(optimizer, multi_step_curve(milestones, options.gamma)) {}

ExponentialLR::ExponentialLR(Optimizer& optimizer, double gamma)
    : Schedule(optimizer, exponential_curve(gamma)) {}

CosineAnnealingLR::CosineAnnealingLR(Optimizer& optimizer, int64_t t_max,
                                     const CosineAnnealingOptions& options)
    : Schedule(optimizer, cosine_curve(t_max, options.eta_min)) {}

LinearLR::LinearLR(Optimizer& optimizer, const LinearLROptions& options)
    : Schedule(optimizer, linear_curve(options)) {}

OneCycleLR::OneCycleLR(Optimizer& optimizer, double max_lr, int64_t total_steps,
                       const OneCycleOptions& options)
    : Schedule(optimizer, one_cycle_curve(optimizer.initial_lr(), max_lr, total_steps, options),
               Start::initial_rate) {}

LambdaLR::LambdaLR(Optimizer& optimizer, const std::function<double(int64_t)>& factor)
    : Schedule(optimizer, lambda_curve(factor), Start::initial_rate) {}

}  // namespace gradus::optim
