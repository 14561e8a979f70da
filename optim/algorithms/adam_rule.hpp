// Adam's update (formula: adam.hpp; parts: rule_parts.hpp). fused.cpp includes it once per SIMD target.

auto update_rule(const AdamOptions& o, auto& state) {
  const Moment exp_avg = state.moment("exp_avg");
  const SecondMoment exp_avg_sq{state.moment("exp_avg_sq"), o.eps};
  const SecondMoment max_exp_avg_sq{o.amsgrad ? state.moment("max_exp_avg_sq") : Moment()};
  const double step_size = o.lr / first_bias_correction(state, o.beta1);
  const Root root(o.eps, o.eps_inside_root, second_bias_correction(state, o.beta2));
  const Decay decay(o, o.decoupled_weight_decay);

  return [=]<class T>(Vec<T> p, Vec<T> g, auto moments) GRADUS_INLINE_LAMBDA {
    decay(p, g);
    const Vec<T> m = moments.average(exp_avg, g, o.beta1);
    Squares<T> v = moments.average_square(exp_avg_sq, g, o.beta2);
    if (o.amsgrad) v = moments.raise_to(max_exp_avg_sq, v);
    return fma(-step_size, m / root(v), p);
  };
}
