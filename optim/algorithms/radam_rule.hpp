// RAdam's update (formula: radam.hpp; parts: rule_parts.hpp). fused.cpp includes it once per SIMD target.

auto update_rule(const RAdamOptions& o, auto& state) {
  const Moment exp_avg = state.moment("exp_avg");
  const SecondMoment exp_avg_sq{state.moment("exp_avg_sq"), o.eps};
  double rate = o.lr / first_bias_correction(state, o.beta1);
  const double correction = second_bias_correction(state, o.beta2);
  const double limit = 2 / (1 - o.beta2) - 1;
  const double r = limit - 2 * static_cast<double>(state.step) * (1 - correction) / correction;
  const bool adaptive = r > 5;
  if (adaptive) rate *= std::sqrt(correction * (r - 4) * (r - 2) * limit / ((limit - 4) * (limit - 2) * r));
  const Root root(o.eps);
  const Decay decay(o, o.decoupled_weight_decay);

  return [=]<class T>(Vec<T> p, Vec<T> g, auto moments) GRADUS_INLINE_LAMBDA {
    decay(p, g);
    const Vec<T> m = moments.average(exp_avg, g, o.beta1);
    const Squares<T> v = moments.average_square(exp_avg_sq, g, o.beta2);
    return fma(-rate, adaptive ? m / root(v) : m, p);
  };
}
