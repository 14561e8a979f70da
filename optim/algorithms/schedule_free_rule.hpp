// Schedule-Free AdamW's update (formula: schedule_free.hpp; parts: rule_parts.hpp).
// fused.cpp includes it once per SIMD target.

auto update_rule(const ScheduleFreeAdamWOptions& o, auto& state) {
  const Moment iterate = state.moment("z");
  const SecondMoment exp_avg_sq{state.moment("exp_avg_sq"), o.eps};
  const Root root(o.eps, false, second_bias_correction(state, o.beta2));
  const bool is_first = state.step == 1;
  double rate = o.lr;
  if (state.step < o.warmup_steps)
    rate *= static_cast<double>(state.step) / static_cast<double>(o.warmup_steps);

  double &peak = state.number("peak_lr"), &weight = state.number("weight"),
         &weight_sum = state.number("weight_sum");
  if (rate > peak) {
    peak = rate;
    weight = std::pow(peak, o.weight_lr_power);
  }
  weight_sum += weight;
  const double share = weight_sum > 0 ? weight / weight_sum : 0;

  // For eval() and train(). The flag comes last, where update_all() reads it.
  state.moment("y");
  state.number("evaluating");

  return [=]<class T>(Vec<T> y, Vec<T> g, auto moments) GRADUS_INLINE_LAMBDA {
    const Vec<T> z = is_first ? y : moments[iterate];
    const Squares<T> v = moments.average_square(exp_avg_sq, g, o.beta2);
    const Vec<T> direction = fma(o.weight_decay, y, g / root(v));
    moments.set(iterate, fma(-rate, direction, z));
    // The three lines of the formula, with x eliminated.
    return fma(-rate * (1 - o.beta1 * (1 - share)), direction, lerp(y, z, share));
  };
}
