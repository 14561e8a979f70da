// Lion's update (formula: lion.hpp; parts: rule_parts.hpp). fused.cpp includes it once per SIMD target.

auto update_rule(const LionOptions& o, auto& state) {
  const Moment exp_avg = state.moment("exp_avg");

  return [=]<class T>(Vec<T> p, Vec<T> g, auto moments) GRADUS_INLINE_LAMBDA {
    const Vec<T> direction = fma(o.beta1, moments[exp_avg], (1 - o.beta1) * g);
    moments.average(exp_avg, g, o.beta2);
    // sign() would hide a NaN, and the element would stand still for ever with no sign of trouble.
    return fma(-o.lr, select(is_nan(direction), direction, sign(direction)), p * (1 - o.lr * o.weight_decay));
  };
}
