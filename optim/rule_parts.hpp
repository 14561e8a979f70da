// The parts that update rules are made of. Only fused.cpp includes this, once for each processor.
//
// `update_rule(options, state)` runs once a step for each parameter. It asks `state` for what it remembers,
// by name, works out the step's scalars, and returns a function from a vector of weights, their gradients and
// their Moments to the new weights. Its requests are also the state's Layout, so the options alone must
// decide which it makes.

/// A tensor of state, shaped like the parameter: what `state.moment(name)` gives.
struct Moment {
  void* elements = nullptr;
};

/// Zero for what is about to go denormal, which would slow every later step down.
template <class T>
HWY_INLINE Vec<T> flush(Vec<T> x) {
  constexpr T margin = 0x1p20;  // Keeps products with small coefficients normal too.
  return select(abs(x) < std::numeric_limits<T>::min() * margin, 0, x);
}

/// from + weight (to - from)
template <class T>
HWY_INLINE Vec<T> lerp(Vec<T> from, Vec<T> to, double weight) {
  return fma(weight, to - from, from);
}

/// Reads and writes the elements of each Moment that belong to the current vector of weights.
template <class T, class Place>
struct Moments {
  Place place;

  HWY_INLINE Vec<T> operator[](Moment moment) const {
    return place.load(static_cast<const T*>(moment.elements));
  }
  /// moment = x. This and the next return the new value.
  HWY_INLINE Vec<T> set(Moment moment, Vec<T> x) const {
    place.store(static_cast<T*>(moment.elements), flush(x));
    return x;
  }
  /// moment = beta moment + (1 - beta) x
  HWY_INLINE Vec<T> average(Moment moment, Vec<T> x, double beta) const {
    return set(moment, fma(beta, (*this)[moment], (1 - beta) * x));
  }
};

/// What `maximize` and weight decay do before an update. Decoupled decay shrinks the weights; the other kind
/// is added to the gradient.
struct Decay {
  double coupled, shrink;
  bool maximize;

  template <class Options>
  explicit Decay(const Options& o, bool decoupled = false)
      : coupled(decoupled ? 0 : o.weight_decay),
        shrink(decoupled ? 1 - o.lr * o.weight_decay : 1),
        maximize(o.maximize) {}

  template <class T>
  HWY_INLINE void operator()(Vec<T>& p, Vec<T>& g) const {
    if (maximize) g = -g;
    if (coupled != 0) g = fma(coupled, p, g);
    if (shrink != 1) p *= shrink;
  }
};

/// The denominator of an adaptive step: sqrt(v / bias_correction) + eps, or with eps under the root.
struct Root {
  double eps, unbias;
  bool eps_inside;

  explicit Root(double epsilon, bool inside = false, double bias_correction = 1)
      : eps(epsilon), unbias(1 / bias_correction), eps_inside(inside) {}

  template <class T>
  HWY_INLINE Vec<T> operator()(Vec<T> v) const {
    return eps_inside ? sqrt(v * unbias + eps) : sqrt(v * unbias) + eps;
  }
};

/// A running product below this counts as zero, long before it would go denormal.
inline constexpr double negligible_product = 1e-30;

/// base^step. While the base stays the same this is a running product, since pow() would double a tiny step.
inline double running_power(double base, int64_t step, double& last_base, double& power) {
  power = base == last_base ? power * base : std::pow(base, static_cast<double>(step));
  if (power < negligible_product) power = 0;
  last_base = base;
  return power;
}

/// 1 - beta1^step and 1 - beta2^step: what is missing from averages that started at zero.
double first_bias_correction(auto& state, double beta1) {
  double& last_beta = state.number("beta1");
  return 1 - running_power(beta1, state.step, last_beta, state.number("beta1_power"));
}
double second_bias_correction(auto& state, double beta2) {
  double& last_beta = state.number("beta2");
  return 1 - running_power(beta2, state.step, last_beta, state.number("beta2_power"));
}
