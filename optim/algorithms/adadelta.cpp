#include <gradus/optim/algorithms/adadelta.hpp>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/optim/algorithms/adadelta.cpp>
#include <hwy/foreach_target.h>

#include <gradus/optim/fused.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

struct AdadeltaRule {
  Decay decay;
  double lr, rho, eps;

  AdadeltaRule(const optim::AdadeltaOptions& o, optim::State& /*state*/)
      : decay(o), lr(o.lr), rho(o.rho), eps(o.eps) {}

  template <class T>
  HWY_INLINE Vec<T> operator()(Vec<T> p, Vec<T> g, const auto& moments) const {
    decay(p, g);
    const Vec<T> s = moments.average(0, g * g, rho);
    const Vec<T> delta = sqrt((moments[1] + eps) / (s + eps)) * g;
    moments.average(1, delta * delta, rho);
    return fma(-lr, delta, p);
  }
};

void adadelta_step(optim::ActiveSlots active, std::span<const optim::AdadeltaOptions> groups) {
  fused_step<AdadeltaRule>(active, groups);
}

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::optim {

using namespace kernel;
HWY_EXPORT(adadelta_step);

void AdadeltaOptions::members(Visitor& visit) {
  visit("lr", lr, non_negative);
  visit("rho", rho, fraction);
  visit("eps", eps, positive);
  visit("weight_decay", weight_decay, non_negative);
  visit("maximize", maximize);
}

Layout Adadelta::layout_of(const Slot& /*slot*/) const { return {"square_avg", "acc_delta"}; }

void Adadelta::update_all(ActiveSlots active) { GRADUS_DISPATCH(adadelta_step)(active, group_options()); }

}  // namespace gradus::optim
#endif
