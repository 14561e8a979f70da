#include <gradus/optim/algorithms/adagrad.hpp>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/optim/algorithms/adagrad.cpp>
#include <hwy/foreach_target.h>

#include <gradus/optim/fused.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

struct AdagradRule {
  Decay decay;
  Root root;
  double rate;

  AdagradRule(const optim::AdagradOptions& o, optim::State& state)
      : decay(o),
        root{o.eps, o.eps_inside_root},
        rate(o.lr / (1 + static_cast<double>(state.step - 1) * o.lr_decay)) {}

  template <class T>
  HWY_INLINE Vec<T> operator()(Vec<T> p, Vec<T> g, const auto& moments) const {
    decay(p, g);
    return fma(-rate, g / root(moments.keep(0, fma(g, g, moments[0]))), p);
  }
};

void adagrad_step(optim::ActiveSlots active, std::span<const optim::AdagradOptions> groups) {
  fused_step<AdagradRule>(active, groups);
}

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::optim {

using namespace kernel;
HWY_EXPORT(adagrad_step);

void AdagradOptions::members(Visitor& visit) {
  visit("lr", lr, non_negative);
  visit("lr_decay", lr_decay, non_negative);
  visit("weight_decay", weight_decay, non_negative);
  visit("initial_accumulator_value", initial_accumulator_value, non_negative);
  visit("eps", eps, non_negative);
  visit("maximize", maximize);
  visit("eps_inside_root", eps_inside_root);
}

Layout Adagrad::layout_of(const Slot& slot) const {
  return {Field("sum", options(slot.group).initial_accumulator_value)};
}

void Adagrad::update_all(ActiveSlots active) { GRADUS_DISPATCH(adagrad_step)(active, group_options()); }

}  // namespace gradus::optim
#endif
