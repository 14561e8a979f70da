// Gradient clipping, by norm and by value.
#include <gradus/optim/clip.hpp>

#include <gradus/autograd/mode.hpp>
#include <gradus/autograd/profiler/profiler.hpp>
#include <gradus/optim/vectors.hpp>

#include <algorithm>
#include <cmath>
#include <set>

namespace gradus::optim {
namespace {

/// The gradients that there are. That of a tied parameter comes once.
pool::Vector<Tensor> gradients_of(const Parameters& parameters) {
  // As distinct() does, but from the pool: a training step takes nothing from the heap.
  std::set<const TensorImpl*, std::less<>, pool::Allocator<const TensorImpl*>> seen;
  pool::Vector<Tensor> gradients;
  gradients.reserve(parameters.size());
  for (const Parameter& p : parameters) {
    if (p.grad().defined() && seen.insert(&p.impl()).second) gradients.push_back(p.grad());
  }
  return gradients;
}

}  // namespace

double clip_grad_norm_(const Parameters& parameters, double max_norm, double norm_type) {
  if (!(max_norm >= 0)) fail("clip_grad_norm_: max_norm must be at least 0, got ", max_norm);
  if (!(norm_type > 0)) fail("clip_grad_norm_: norm_type must be greater than 0, got ", norm_type);
  const Profiler::Scope timed("clip_grad_norm_");
  const NoGrad no_grad;
  const auto gradients = gradients_of(parameters);
  const double total = joint_norm(gradients, norm_type);
  // PyTorch adds `margin` whatever max_norm is, and so shrinks tiny gradients far below a tiny max_norm.
  constexpr double margin = 1e-6, max_relative_margin = 1e-5;
  const double factor = max_norm / (total + std::min(margin, max_relative_margin * max_norm));
  if (std::isfinite(total) && factor < 1) {
    for (const Tensor& gradient : gradients) scale_(gradient, factor);
  }
  return total;
}

void clip_grad_value_(const Parameters& parameters, double clip_value) {
  if (!(clip_value >= 0)) fail("clip_grad_value_: clip_value must be at least 0, got ", clip_value);
  const NoGrad no_grad;
  for (const Tensor& gradient : gradients_of(parameters)) gradient.clamp_(-clip_value, clip_value);
}

}  // namespace gradus::optim
