// Adadelta's update. adadelta.hpp has the formula, and ../rule_parts.hpp the parts.

auto update_rule(const AdadeltaOptions& o, auto& state) {
  const Moment square_avg = state.moment("square_avg"), acc_delta = state.moment("acc_delta");
  const Decay decay(o);

  return [=]<class T>(Vec<T> p, Vec<T> g, auto moments) HWY_ATTR {
    decay(p, g);
    const Vec<T> s = moments.average(square_avg, g * g, o.rho);
    const Vec<T> delta = sqrt((moments[acc_delta] + o.eps) / (s + o.eps)) * g;
    moments.average(acc_delta, delta * delta, o.rho);
    return fma(-o.lr, delta, p);
  };
}
