// Adadelta's update (formula: adadelta.hpp; parts: rule_parts.hpp). fused.cpp includes it for each target.

auto update_rule(const AdadeltaOptions& o, auto& state) {
  const SecondMoment square_avg{state.moment("square_avg"), o.eps};
  const SecondMoment acc_delta{state.moment("acc_delta"), o.eps};
  const Root root(o.eps, /*inside=*/true);
  const Decay decay(o);

  return [=]<class T>(Vec<T> p, Vec<T> g, auto moments) GRADUS_INLINE_LAMBDA {
    decay(p, g);
    const Squares<T> s = moments.average_square(square_avg, g, o.rho);
    const Vec<T> delta = root(moments[acc_delta]) * (g / root(s));
    moments.average_square(acc_delta, delta, o.rho);
    return fma(-o.lr, delta, p);
  };
}
