// Adagrad's update (formula: adagrad.hpp; parts: rule_parts.hpp). fused.cpp includes it once per SIMD target.

auto update_rule(const AdagradOptions& o, auto& state) {
  const SecondMoment sum{state.moment("sum", o.initial_accumulator_value), o.eps};
  const double rate = o.lr / (1 + static_cast<double>(state.step - 1) * o.lr_decay);
  const Root root(o.eps, o.eps_inside_root);
  const Decay decay(o);

  return [=]<class T>(Vec<T> p, Vec<T> g, auto moments) GRADUS_INLINE_LAMBDA {
    decay(p, g);
    const Squares<T> s = moments.add_square(sum, g);
    return fma(-rate, g / root(s), p);
  };
}
