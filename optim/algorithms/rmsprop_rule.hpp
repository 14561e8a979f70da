// RMSprop's update. rmsprop.hpp has the formula, and ../rule_parts.hpp the parts.

auto update_rule(const RMSpropOptions& o, auto& state) {
  const Moment square_avg = state.moment("square_avg");
  const Moment grad_avg = o.centered ? state.moment("grad_avg") : Moment();
  const Moment buffer = o.momentum != 0 ? state.moment("momentum_buffer") : Moment();
  const Root root(o.eps, o.eps_inside_root);
  const Decay decay(o);

  return [=]<class T>(Vec<T> p, Vec<T> g, auto moments) HWY_ATTR {
    decay(p, g);
    Vec<T> s = moments.average(square_avg, g * g, o.alpha);
    if (o.centered) {
      const Vec<T> mean = moments.average(grad_avg, g, o.alpha);
      s = at_least(s - mean * mean, 0);  // Rounding can take a steady gradient's variance below zero.
    }
    Vec<T> v = g / root(s);
    if (o.momentum != 0) v = moments.set(buffer, fma(o.momentum, moments[buffer], v));
    return fma(-o.lr, v, p);
  };
}
