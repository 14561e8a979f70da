#include <gradus/optim/algorithms/lion.hpp>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/optim/algorithms/lion.cpp>
#include <hwy/foreach_target.h>

#include <gradus/optim/fused.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

struct LionRule {
  double lr, beta1, beta2, shrink;

  LionRule(const optim::LionOptions& o, optim::State& /*state*/)
      : lr(o.lr), beta1(o.beta1), beta2(o.beta2), shrink(1 - o.lr * o.weight_decay) {}

  template <class T>
  HWY_INLINE Vec<T> operator()(Vec<T> p, Vec<T> g, const auto& moments) const {
    const Vec<T> direction = fma(beta1, moments[0], (1 - beta1) * g);
    moments.average(0, g, beta2);
    // sign() would hide a NaN, and the element would stand still for ever with no sign of trouble.
    return fma(-lr, select(is_nan(direction), direction, sign(direction)), p * shrink);
  }
};

void lion_step(optim::ActiveSlots active, std::span<const optim::LionOptions> groups) {
  fused_step<LionRule>(active, groups);
}

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::optim {

using namespace kernel;
HWY_EXPORT(lion_step);

void LionOptions::members(Visitor& visit) {
  visit("lr", lr, non_negative);
  visit("beta1", beta1, fraction);
  visit("beta2", beta2, fraction);
  visit("weight_decay", weight_decay, non_negative);
}

Layout Lion::layout_of(const Slot& /*slot*/) const { return {"exp_avg"}; }

void Lion::update_all(ActiveSlots active) { GRADUS_DISPATCH(lion_step)(active, group_options()); }

}  // namespace gradus::optim
#endif
