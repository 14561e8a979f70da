// SGD's update (formula: sgd.hpp; parts: rule_parts.hpp). fused.cpp includes it once per SIMD target.

auto update_rule(const SGDOptions& o, auto& state) {
  const bool has_momentum = o.momentum != 0;
  const Moment buffer = has_momentum ? state.moment("momentum_buffer") : Moment();
  const bool started = has_momentum && std::exchange(state.number("started"), 1) != 0;
  const double gain = started ? 1 - o.dampening : 1;
  const Decay decay(o);

  return [=]<class T>(Vec<T> p, Vec<T> g, auto moments) GRADUS_INLINE_LAMBDA {
    decay(p, g);
    if (has_momentum) {
      const Vec<T> v = moments.set(buffer, fma(o.momentum, moments[buffer], gain * g));
      g = o.nesterov ? fma(o.momentum, v, g) : v;
    }
    return fma(-o.lr, g, p);
  };
}
