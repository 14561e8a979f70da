// NAdam's update (formula: nadam.hpp; parts: rule_parts.hpp). fused.cpp includes it once per SIMD target.

auto update_rule(const NAdamOptions& o, auto& state) {
  const Moment exp_avg = state.moment("exp_avg");
  const SecondMoment exp_avg_sq{state.moment("exp_avg_sq"), o.eps};
  const Root root(o.eps, false, second_bias_correction(state, o.beta2));
  const Decay decay(o, o.decoupled_weight_decay);

  constexpr double fade_base = 0.96;  // The paper's.
  double &last_fade = state.number("fade"), &fade_power = state.number("fade_power");
  double &product = state.number("mu_product", 1), &last_decay = state.number("momentum_decay");
  const bool same_decay = std::exchange(last_decay, o.momentum_decay) == o.momentum_decay && state.step > 1;
  const double fade = same_decay ? last_fade : std::pow(fade_base, o.momentum_decay);
  const double faded = running_power(fade, state.step, last_fade, fade_power);
  const double mu = o.beta1 * (1 - faded / 2), next_mu = o.beta1 * (1 - faded * fade / 2);
  product = product < negligible_product ? 0 : product * mu;
  const double gradient_rate = o.lr * (1 - mu) / (1 - product);
  const double momentum_rate = o.lr * next_mu / (1 - product * next_mu);

  return [=]<class T>(Vec<T> p, Vec<T> g, auto moments) GRADUS_INLINE_LAMBDA {
    decay(p, g);
    const Vec<T> m = moments.average(exp_avg, g, o.beta1);
    const Squares<T> v = moments.average_square(exp_avg_sq, g, o.beta2);
    return p - fma(momentum_rate, m, gradient_rate * g) / root(v);
  };
}
