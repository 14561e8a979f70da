#include <gradus/optim/algorithms/radam.hpp>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/optim/algorithms/radam.cpp>
#include <hwy/foreach_target.h>

#include <gradus/optim/fused.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

struct RAdamRule {
  Decay decay;
  Root root;
  double beta1, beta2, rate;
  bool adaptive;

  RAdamRule(const optim::RAdamOptions& o, optim::State& state)
      : decay(o, o.decoupled_weight_decay), root{o.eps}, beta1(o.beta1), beta2(o.beta2) {
    const optim::BiasCorrection bias(beta1, beta2, state);
    const double limit = 2 / (1 - beta2) - 1;
    const double r = limit - 2 * static_cast<double>(state.step) * (1 - bias.second) / bias.second;
    adaptive = r > 5;
    rate = o.lr / bias.first;
    if (adaptive)
      rate *= std::sqrt(bias.second * (r - 4) * (r - 2) * limit / ((limit - 4) * (limit - 2) * r));
  }

  template <class T>
  HWY_INLINE Vec<T> operator()(Vec<T> p, Vec<T> g, const auto& moments) const {
    decay(p, g);
    const Vec<T> m = moments.average(0, g, beta1);
    const Vec<T> v = moments.average(1, g * g, beta2);
    return fma(-rate, adaptive ? m / root(v) : m, p);
  }
};

void radam_step(optim::ActiveSlots active, std::span<const optim::RAdamOptions> groups) {
  fused_step<RAdamRule>(active, groups);
}

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::optim {

using namespace kernel;
HWY_EXPORT(radam_step);

void RAdamOptions::members(Visitor& visit) {
  visit_adam_options(*this, visit);
  visit("decoupled_weight_decay", decoupled_weight_decay);
  visit("maximize", maximize);
}

Layout RAdam::layout_of(const Slot& /*slot*/) const { return with_beta_powers({"exp_avg", "exp_avg_sq"}); }

void RAdam::update_all(ActiveSlots active) { GRADUS_DISPATCH(radam_step)(active, group_options()); }

}  // namespace gradus::optim
#endif
