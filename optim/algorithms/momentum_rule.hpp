// Momentum's update (formula: momentum.hpp; parts: rule_parts.hpp). fused.cpp includes it for each target.

auto update_rule(const MomentumOptions& o, auto& state) {
  const Moment exp_avg = state.moment("exp_avg");
  const Decay decay(o);

  return [=]<class T>(Vec<T> p, Vec<T> g, auto moments) GRADUS_INLINE_LAMBDA {
    decay(p, g);
    const Vec<T> v = moments.average(exp_avg, g, o.beta);
    return fma(-o.lr, o.nesterov ? lerp(g, v, o.beta) : v, p);
  };
}
