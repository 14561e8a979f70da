// The loop under the elementwise optimizers, and the parts that their rules share. Like
// lib/kernels/simd/kernel.hpp, it is included once for each target.
//
// A rule is made from its options and a parameter's State once a step. It is then called with a vector of
// weights, their gradients and their Moments, and returns the new weights.
#if defined(GRADUS_OPTIM_FUSED) == defined(HWY_TARGET_TOGGLE)
#ifdef GRADUS_OPTIM_FUSED
#undef GRADUS_OPTIM_FUSED
#else
#define GRADUS_OPTIM_FUSED
#endif

#include <gradus/lib/kernels/simd/kernel.hpp>
#include <gradus/optim/sweep.hpp>

#include <cmath>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

/// Zero for what is about to go denormal, which would slow every later step down. The margin keeps products
/// with small coefficients normal too.
template <class T>
HWY_INLINE Vec<T> flush(Vec<T> x) {
  return select(abs(x) < std::numeric_limits<T>::min() * 0x1p20, 0, x);
}

/// from + weight (to - from)
template <class T>
HWY_INLINE Vec<T> lerp(Vec<T> from, Vec<T> to, double weight) {
  return fma(weight, to - from, from);
}

/// One vector's place in each of a parameter's state tensors, in the layout's order.
template <class T, class Place>
struct Moments {
  const std::array<void*, optim::max_moments>& rows;
  Place place;

  HWY_INLINE Vec<T> operator[](int index) const { return place.load(static_cast<const T*>(rows[index])); }
  /// These two store the moment's new value, and return it.
  HWY_INLINE Vec<T> keep(int index, Vec<T> x) const {
    place.store(static_cast<T*>(rows[index]), flush(x));
    return x;
  }
  /// moment = beta moment + (1 - beta) x
  HWY_INLINE Vec<T> average(int index, Vec<T> x, double beta) const {
    return keep(index, fma(beta, (*this)[index], (1 - beta) * x));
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

/// The denominator of an adaptive step, in PyTorch's form or the textbook's.
struct Root {
  double eps;
  bool eps_inside = false;

  template <class T>
  HWY_INLINE Vec<T> operator()(Vec<T> x) const {
    return eps_inside ? sqrt(x + eps) : sqrt(x) + eps;
  }
};

template <class T, class Rule>
HWY_INLINE void run_rule(const Rule rule, const optim::Rows rows) {
  for_lanes<T>(rows.count, [&](auto place) HWY_ATTR {
    T* weights = static_cast<T*>(rows.weights);
    const Moments<T, decltype(place)> moments{rows.moments, place};
    place.store(weights,
                rule(place.load(weights), place.load(static_cast<const T*>(rows.gradient)), moments));
  });
}

template <class Rule>
HWY_INLINE void run_rule(const Rule& rule, const optim::Rows& rows) {
  rows.dtype == DType::f32 ? run_rule<float>(rule, rows) : run_rule<double>(rule, rows);
}

/// Updates each parameter in one pass over its memory, all of them in one parallel region.
template <class Rule, class Options>
HWY_FLATTEN void fused_step(optim::ActiveSlots active, std::span<const Options> groups) {
  if (optim::is_light(active)) {
    for (optim::Slot* slot : active) {
      run_rule(Rule(groups[slot->group], slot->state),
               optim::rows_of(slot->parameter.mutable_array(), *slot));
    }
    return;
  }
  pool::Vector<Rule> rules;
  rules.reserve(active.size());
  for (optim::Slot* slot : active) rules.emplace_back(groups[slot->group], slot->state);
  const auto run = [&rules](std::size_t index, const optim::Rows& rows)
                       HWY_ATTR { run_rule(rules[index], rows); };
  optim::sweep(active, run);
}

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
