// The update rules of the tutorial's variants.

#include <gradus/apps/experiments/variants.hpp>

#include <cmath>

#include <gradus/autograd/autograd.hpp>
#include <gradus/optim/catalogue.hpp>

namespace gradus::apps {
namespace {

struct VariantOptions {
  double lr = 0.01, beta1 = 0.9, beta2 = 0.999, eps = 1e-8;
  void members(optim::Visitor& visit) { visit("lr", lr, optim::non_negative); }
};

struct Variant : optim::Algorithm<VariantOptions> {
  using Algorithm::Algorithm;
  [[nodiscard]] optim::Layout layout(const Tensor& /*x*/, const Options& /*options*/) const override {
    return {"m", "v"};
  }
};

/// AdaGrad, fed the moving average of the gradient.
struct SmoothedAdagrad : Variant {
  using Variant::Variant;
  void update(const Tensor& x, const Tensor& grad, optim::State& state, const Options& o) override {
    state["m"] = o.beta1 * state["m"] + (1 - o.beta1) * grad;
    state["v"] += square(state["m"]);
    x -= o.lr * state["m"] / sqrt(state["v"] + o.eps);
  }
};

/// Adam that keeps the corrected moments as its state, so that the corrections multiply up.
struct CompoundedAdam : Variant {
  using Variant::Variant;
  void update(const Tensor& x, const Tensor& grad, optim::State& state, const Options& o) override {
    state["m"] = (o.beta1 * state["m"] + (1 - o.beta1) * grad) / (1 - std::pow(o.beta1, state.step));
    state["v"] = (o.beta2 * state["v"] + (1 - o.beta2) * square(grad)) / (1 - std::pow(o.beta2, state.step));
    x -= o.lr * state["m"] / sqrt(state["v"] + o.eps);
  }
};

}  // namespace

void add_tutorial_variants() {
  [[maybe_unused]] static const bool added = optim::add_to_catalogue<SmoothedAdagrad>("adagrad-smoothed") &&
                                             optim::add_to_catalogue<CompoundedAdam>("adam-compounded");
}

}  // namespace gradus::apps
