#include <gradus/optim/algorithms/nadam.hpp>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/optim/algorithms/nadam.cpp>
#include <hwy/foreach_target.h>

#include <gradus/optim/fused.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

struct NAdamRule {
  Decay decay;
  Root root;
  double beta1, beta2, unbias, gradient_rate, momentum_rate;

  NAdamRule(const optim::NAdamOptions& o, optim::State& state)
      : decay(o, o.decoupled_weight_decay), root{o.eps}, beta1(o.beta1), beta2(o.beta2) {
    const std::span<double> numbers = state.numbers();
    unbias = 1 / (1 - optim::running_power(beta2, state.step, numbers.first(2)));
    double &product = numbers[4], &momentum_decay = numbers[5];
    const bool same_decay =
        std::exchange(momentum_decay, o.momentum_decay) == o.momentum_decay && state.step > 1;
    const double fade = same_decay ? numbers[2] : std::pow(0.96, o.momentum_decay);
    const double faded = optim::running_power(fade, state.step, numbers.subspan(2, 2));
    const double mu = beta1 * (1 - faded / 2), next_mu = beta1 * (1 - faded * fade / 2);
    product = product < 1e-30 ? 0 : product * mu;
    gradient_rate = o.lr * (1 - mu) / (1 - product);
    momentum_rate = o.lr * next_mu / (1 - product * next_mu);
  }

  template <class T>
  HWY_INLINE Vec<T> operator()(Vec<T> p, Vec<T> g, const auto& moments) const {
    decay(p, g);
    const Vec<T> m = moments.average(0, g, beta1);
    const Vec<T> v = moments.average(1, g * g, beta2);
    return p - fma(momentum_rate, m, gradient_rate * g) / root(v * unbias);
  }
};

void nadam_step(optim::ActiveSlots active, std::span<const optim::NAdamOptions> groups) {
  fused_step<NAdamRule>(active, groups);
}

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::optim {

using namespace kernel;
HWY_EXPORT(nadam_step);

void NAdamOptions::members(Visitor& visit) {
  visit_adam_options(*this, visit);
  visit("momentum_decay", momentum_decay, non_negative);
  visit("decoupled_weight_decay", decoupled_weight_decay);
  visit("maximize", maximize);
}

Layout NAdam::layout_of(const Slot& /*slot*/) const {
  return {"exp_avg",
          "exp_avg_sq",
          Field::number("beta2"),
          Field::number("beta2_power"),
          Field::number("fade"),
          Field::number("fade_power"),
          Field::number("mu_product", 1),
          Field::number("momentum_decay")};
}

void NAdam::update_all(ActiveSlots active) { GRADUS_DISPATCH(nadam_step)(active, group_options()); }

}  // namespace gradus::optim
#endif
