#include <gradus/optim/algorithms/rmsprop.hpp>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/optim/algorithms/rmsprop.cpp>
#include <hwy/foreach_target.h>

#include <gradus/optim/fused.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

struct RMSpropRule {
  Decay decay;
  Root root;
  double lr, alpha, momentum;
  bool centered;

  RMSpropRule(const optim::RMSpropOptions& o, optim::State& /*state*/)
      : decay(o),
        root{o.eps, o.eps_inside_root},
        lr(o.lr),
        alpha(o.alpha),
        momentum(o.momentum),
        centered(o.centered) {}

  template <class T>
  HWY_INLINE Vec<T> operator()(Vec<T> p, Vec<T> g, const auto& moments) const {
    decay(p, g);
    Vec<T> s = moments.average(0, g * g, alpha);
    if (centered) {
      const Vec<T> mean = moments.average(1, g, alpha);
      s = at_least(s - mean * mean, 0);  // Rounding can take a steady gradient's variance below zero.
    }
    Vec<T> v = g / root(s);
    if (momentum != 0) {
      const int buffer = centered ? 2 : 1;
      v = moments.keep(buffer, fma(momentum, moments[buffer], v));
    }
    return fma(-lr, v, p);
  }
};

void rmsprop_step(optim::ActiveSlots active, std::span<const optim::RMSpropOptions> groups) {
  fused_step<RMSpropRule>(active, groups);
}

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::optim {

using namespace kernel;
HWY_EXPORT(rmsprop_step);

void RMSpropOptions::members(Visitor& visit) {
  visit("lr", lr, non_negative);
  visit("alpha", alpha, fraction);
  visit("eps", eps, non_negative);
  visit("weight_decay", weight_decay, non_negative);
  visit("momentum", momentum, fraction);
  visit("centered", centered);
  visit("maximize", maximize);
  visit("eps_inside_root", eps_inside_root);
}

Layout RMSprop::layout_of(const Slot& slot) const {
  Layout layout{"square_avg"};
  if (options(slot.group).centered) layout.emplace_back("grad_avg");
  if (options(slot.group).momentum != 0) layout.emplace_back("momentum_buffer");
  return layout;
}

void RMSprop::update_all(ActiveSlots active) { GRADUS_DISPATCH(rmsprop_step)(active, group_options()); }

}  // namespace gradus::optim
#endif
