#include <gradus/optim/algorithms/momentum.hpp>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/optim/algorithms/momentum.cpp>
#include <hwy/foreach_target.h>

#include <gradus/optim/fused.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

struct MomentumRule {
  Decay decay;
  double lr, beta;
  bool nesterov;

  MomentumRule(const optim::MomentumOptions& o, optim::State& /*state*/)
      : decay(o), lr(o.lr), beta(o.beta), nesterov(o.nesterov) {}

  template <class T>
  HWY_INLINE Vec<T> operator()(Vec<T> p, Vec<T> g, const auto& moments) const {
    decay(p, g);
    const Vec<T> v = moments.average(0, g, beta);
    return fma(-lr, nesterov ? lerp(g, v, beta) : v, p);
  }
};

void momentum_step(optim::ActiveSlots active, std::span<const optim::MomentumOptions> groups) {
  fused_step<MomentumRule>(active, groups);
}

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::optim {

using namespace kernel;
HWY_EXPORT(momentum_step);

void MomentumOptions::members(Visitor& visit) {
  visit("lr", lr, non_negative);
  visit("beta", beta, fraction);
  visit("weight_decay", weight_decay, non_negative);
  visit("nesterov", nesterov);
  visit("maximize", maximize);
}

Layout Momentum::layout_of(const Slot& /*slot*/) const { return {"exp_avg"}; }

void Momentum::update_all(ActiveSlots active) { GRADUS_DISPATCH(momentum_step)(active, group_options()); }

}  // namespace gradus::optim
#endif
