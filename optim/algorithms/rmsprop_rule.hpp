// RMSprop's update (formula: rmsprop.hpp; parts: rule_parts.hpp). fused.cpp includes it once per SIMD target.

auto update_rule(const RMSpropOptions& o, auto& state) {
  const SecondMoment squares{state.moment(o.centered ? "grad_var" : "square_avg"), o.eps};
  const Moment grad_avg = o.centered ? state.moment("grad_avg") : Moment();
  const Moment buffer = o.momentum != 0 ? state.moment("momentum_buffer") : Moment();
  const Root root(o.eps, o.eps_inside_root);
  const Decay decay(o);

  return [=]<class T>(Vec<T> p, Vec<T> g, auto moments) GRADUS_INLINE_LAMBDA {
    decay(p, g);
    // The variance is updated as Welford does. E[g^2] - E[g]^2 would cancel to noise for a steady gradient.
    const Squares<T> s =
        o.centered ? moments.add_square(squares, g - moments[grad_avg], o.alpha, o.alpha * (1 - o.alpha))
                   : moments.average_square(squares, g, o.alpha);
    if (o.centered) moments.average(grad_avg, g, o.alpha);
    Vec<T> v = g / root(s);
    if (o.momentum != 0) v = moments.set(buffer, fma(o.momentum, moments[buffer], v));
    return fma(-o.lr, v, p);
  };
}
