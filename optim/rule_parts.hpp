// The parts that update rules are made of. Only fused.cpp includes this, once for each processor.
//
// `update_rule(options, state)` runs once a step for each parameter. It asks `state` for what it remembers,
// by name, works out the step's scalars, and returns a function from a vector of weights, their gradients and
// their Moments to the new weights. Its requests are also the state's Layout, so the options alone must
// decide which it makes.

/// A rule must be inlined into its loop, or its numbers are read and converted again for each vector.
#define GRADUS_INLINE_LAMBDA HWY_ATTR __attribute__((always_inline))

/// A tensor of state, shaped like the parameter: what `state.moment(name)` gives.
struct Moment {
  void* elements = nullptr;
};

/// A Moment that holds Squares, and the eps that will stand beside their root.
struct SecondMoment : Moment {
  double eps = 0;
};

/// State below this is about to go denormal, which would slow every later step down. The margin keeps
/// products with small coefficients normal too.
template <class T>
inline constexpr T flush_threshold = std::numeric_limits<T>::min() * 0x1p20;
/// Beside an eps of at least this, the root of a flushed square is lost in rounding.
template <class T>
inline constexpr double ordinary_eps = std::is_same_v<T, float> ? 1e-10 : 1e-135;

template <class T>
HWY_INLINE Vec<T> flush(Vec<T> x) {
  return select(abs(x) < flush_threshold<T>, 0, x);
}

/// A moving average, flushed only where its newest value `x` won't hold it up.
template <class T>
HWY_INLINE Vec<T> flush_average(Vec<T> average, Vec<T> x) {
  const Vec<T> either = hn::Or(average.raw, x.raw);  // At least as large as both, in one instruction.
  return select(abs(either) < flush_threshold<T>, 0, average);
}

/// sqrt(a^2 + b^2) without forming the squares, for a and b that are not negative.
template <class T>
HWY_INLINE Vec<T> hypotenuse(Vec<T> a, Vec<T> b) {
  const Vec<T> larger = maximum(a, b), ratio = minimum(a, b) / select(larger > 0, larger, 1);
  return larger * sqrt(fma(ratio, ratio, 1));
}

/// Sums of squares. A square needs twice the exponents that a gradient has, so a sum that T can't hold is
/// stored as minus its root.
template <class T>
struct Squares {
  Vec<T> stored;
  bool are_ordinary;  ///< All of them, so that the plain formulas will do.

  /// Neither a root, nor so large that a bias correction could make it overflow.
  HWY_INLINE static Mask<T> is_ordinary(Vec<T> x) { return (x >= 0) & (x < largest_ordinary); }
  HWY_INLINE static Squares of(Vec<T> x) { return {x, is_ordinary(x).all()}; }
  [[nodiscard]] HWY_INLINE Vec<T> root() const { return select(stored < 0, -stored, sqrt(abs(stored))); }
  [[nodiscard]] HWY_INLINE Vec<T> flushed() const {
    if (are_ordinary) return select(stored < flush_threshold<T>, 0, stored);
    return select(stored < -std::numeric_limits<T>::min(), stored, flush(stored));
  }

  /// A bias correction is at least 2^-53, as 1 - beta is.
  static constexpr T largest_ordinary = std::numeric_limits<T>::max() * 0x1p-53;
};

/// keep old + gain x^2 as Squares stores it, by way of the roots. T is taken to hold no sum below `lowest`.
template <class T>
HWY_INLINE Vec<T> add_extreme_square(Squares<T> old, Vec<T> x, Vec<T> keep, Vec<T> gain, T lowest) {
  constexpr T highest = std::numeric_limits<T>::max();
  const Vec<T> root = at_most(hypotenuse(sqrt(keep) * old.root(), sqrt(gain) * abs(x)), highest);
  const Vec<T> sum = root * root;
  return select((sum >= lowest) & (sum <= highest), sum, -root);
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

  HWY_INLINE Vec<T> operator[](Moment moment) const { return place.load(elements_of(moment)); }
  HWY_INLINE Squares<T> operator[](SecondMoment moment) const {
    return Squares<T>::of(place.load(elements_of(moment)));
  }

  // The rest change a moment, and return its new value.

  HWY_INLINE Vec<T> set(Moment moment, Vec<T> x) const {
    place.store(elements_of(moment), flush(x));
    return x;
  }
  HWY_INLINE Squares<T> set(SecondMoment moment, Squares<T> v) const {
    place.store(elements_of(moment), v.flushed());
    return v;
  }
  /// moment = beta moment + (1 - beta) x
  HWY_INLINE Vec<T> average(Moment moment, Vec<T> x, double beta) const {
    const Vec<T> result = fma(beta, (*this)[moment], (1 - beta) * x);
    place.store(elements_of(moment), flush_average(result, x));
    return result;
  }
  /// moment = keep moment + gain x^2
  HWY_INLINE Squares<T> add_square(SecondMoment moment, Vec<T> x, double keep = 1, double gain = 1) const {
    const Squares<T> old = (*this)[moment];
    const Vec<T> sum = fma(keep, old.stored, gain * (x * x));
    const T lowest = moment.eps >= ordinary_eps<T> ? 0 : flush_threshold<T>;
    const Mask<T> ordinary = (old.stored >= 0) & (sum >= lowest) & (sum < Squares<T>::largest_ordinary);
    if (HWY_LIKELY(ordinary.all())) return set(moment, {sum, true});
    return set(moment, {select(ordinary, sum, add_extreme_square<T>(old, x, keep, gain, lowest)), false});
  }
  /// moment = beta moment + (1 - beta) x^2
  HWY_INLINE Squares<T> average_square(SecondMoment moment, Vec<T> x, double beta) const {
    return add_square(moment, x, beta, 1 - beta);
  }
  /// moment = max(moment, v)
  HWY_INLINE Squares<T> raise_to(SecondMoment moment, Squares<T> v) const {
    const Squares<T> old = (*this)[moment];
    if (HWY_LIKELY(old.are_ordinary && v.are_ordinary))
      return set(moment, {maximum(v.stored, old.stored), true});
    return set(moment, {select(old.root() > v.root(), old.stored, v.stored), false});
  }

  HWY_INLINE static T* elements_of(Moment moment) { return static_cast<T*>(moment.elements); }
};

/// What `maximize` and weight decay do before an update. Decoupled decay shrinks the weights; the other kind
/// is added to the gradient.
struct Decay {
  double coupled, shrink;
  bool maximize, adds = coupled != 0, shrinks = shrink != 1;  // Flags are cheaper to test in the loop.

  template <class Options>
  explicit Decay(const Options& o, bool decoupled = false)
      : coupled(decoupled ? 0 : o.weight_decay),
        shrink(decoupled ? 1 - o.lr * o.weight_decay : 1),
        maximize(o.maximize) {}

  template <class T>
  HWY_INLINE void operator()(Vec<T>& p, Vec<T>& g) const {
    if (maximize) g = -g;
    if (adds) g = fma(coupled, p, g);
    if (shrinks) p *= shrink;
  }
};

/// The denominator of an adaptive step: sqrt(v / bias_correction) + eps, or with eps under the root.
struct Root {
  double eps, unbias;
  bool eps_inside;

  explicit Root(double epsilon, bool inside = false, double bias_correction = 1)
      : eps(epsilon), unbias(1 / bias_correction), eps_inside(inside) {}

  template <class T>
  HWY_INLINE Vec<T> operator()(Squares<T> v) const {
    const Vec<T> epsilon = at_least(Vec<T>(eps), std::numeric_limits<T>::min());  // 0 would give 0 / 0.
    const Vec<T> plain = eps_inside ? sqrt(v.stored * unbias + epsilon) : sqrt(v.stored * unbias) + epsilon;
    if (HWY_LIKELY(v.are_ordinary)) return plain;
    const Vec<T> root = v.root() * sqrt(Vec<T>(unbias));
    return select(Squares<T>::is_ordinary(v.stored), plain,
                  eps_inside ? hypotenuse(root, sqrt(epsilon)) : root + epsilon);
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
