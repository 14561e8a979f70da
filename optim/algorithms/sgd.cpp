#include <gradus/optim/algorithms/sgd.hpp>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/optim/algorithms/sgd.cpp>
#include <hwy/foreach_target.h>

#include <gradus/optim/fused.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

struct SGDRule {
  Decay decay;
  double lr, momentum, gain;
  bool nesterov;

  SGDRule(const optim::SGDOptions& o, optim::State& state)
      : decay(o), lr(o.lr), momentum(o.momentum), gain(1 - o.dampening), nesterov(o.nesterov) {
    if (momentum != 0 && std::exchange(state.numbers()[0], 1) == 0) gain = 1;
  }

  template <class T>
  HWY_INLINE Vec<T> operator()(Vec<T> p, Vec<T> g, const auto& moments) const {
    decay(p, g);
    if (momentum != 0) {
      const Vec<T> v = moments.keep(0, fma(momentum, moments[0], gain * g));
      g = nesterov ? fma(momentum, v, g) : v;
    }
    return fma(-lr, g, p);
  }
};

void sgd_step(optim::ActiveSlots active, std::span<const optim::SGDOptions> groups) {
  fused_step<SGDRule>(active, groups);
}

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::optim {

using namespace kernel;
HWY_EXPORT(sgd_step);

void SGDOptions::members(Visitor& visit) {
  visit("lr", lr, non_negative);
  visit("momentum", momentum, fraction);
  visit("dampening", dampening, unit_interval);
  visit("weight_decay", weight_decay, non_negative);
  visit("nesterov", nesterov);
  visit("maximize", maximize);
}

void SGDOptions::check() const {
  if (nesterov && (momentum == 0 || dampening != 0)) {
    fail("SGD: nesterov needs a momentum and no dampening, got momentum ", momentum, " and dampening ",
         dampening);
  }
}

Layout SGD::layout_of(const Slot& slot) const {
  if (options(slot.group).momentum == 0) return {};
  return {"momentum_buffer", Field::number("started")};
}

void SGD::update_all(ActiveSlots active) { GRADUS_DISPATCH(sgd_step)(active, group_options()); }

}  // namespace gradus::optim
#endif
