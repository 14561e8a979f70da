#include <gradus/optim/algorithms/adam.hpp>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/optim/algorithms/adam.cpp>
#include <hwy/foreach_target.h>

#include <gradus/optim/fused.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

struct AdamRule {
  Decay decay;
  Root root;
  double beta1, beta2, rate, unbias;
  bool amsgrad;

  AdamRule(const optim::AdamOptions& o, optim::State& state)
      : decay(o, o.decoupled_weight_decay),
        root{o.eps, o.eps_inside_root},
        beta1(o.beta1),
        beta2(o.beta2),
        amsgrad(o.amsgrad) {
    const optim::BiasCorrection bias(beta1, beta2, state);
    rate = o.lr / bias.first;
    unbias = 1 / bias.second;
  }

  template <class T>
  HWY_INLINE Vec<T> operator()(Vec<T> p, Vec<T> g, const auto& moments) const {
    decay(p, g);
    const Vec<T> m = moments.average(0, g, beta1);
    Vec<T> v = moments.average(1, g * g, beta2);
    if (amsgrad) v = moments.keep(2, maximum(v, moments[2]));
    return fma(-rate, m / root(v * unbias), p);
  }
};

void adam_step(optim::ActiveSlots active, std::span<const optim::AdamOptions> groups) {
  fused_step<AdamRule>(active, groups);
}

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::optim {

using namespace kernel;
HWY_EXPORT(adam_step);

Layout detail::adam_layout(bool amsgrad) {
  Layout layout{"exp_avg", "exp_avg_sq"};
  if (amsgrad) layout.emplace_back("max_exp_avg_sq");
  return with_beta_powers(std::move(layout));
}

void detail::adam_update(ActiveSlots active, std::span<const AdamOptions> groups) {
  GRADUS_DISPATCH(adam_step)(active, groups);
}

void AdamOptions::members(Visitor& visit) {
  visit_adam_options(*this, visit);
  visit("amsgrad", amsgrad);
  visit("maximize", maximize);
  visit("decoupled_weight_decay", decoupled_weight_decay);
  visit("eps_inside_root", eps_inside_root);
}

Layout Adam::layout_of(const Slot& slot) const { return detail::adam_layout(options(slot.group).amsgrad); }

void Adam::update_all(ActiveSlots active) { detail::adam_update(active, group_options()); }

}  // namespace gradus::optim
#endif
