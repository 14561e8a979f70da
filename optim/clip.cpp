// Gradient clipping, by norm and by value.
#include <gradus/optim/clip.hpp>

#include <gradus/autograd/mode.hpp>
#include <gradus/autograd/profiler/profiler.hpp>

#include <gradus/optim/vectors.hpp>

#include <algorithm>
#include <cmath>

namespace gradus::optim {
namespace {

/// The gradients that there are. That of a tied parameter comes once.
pool::Vector<Tensor> gradients_of(const Parameters& parameters) {
  using Listed = std::pair<const Tensor*, std::size_t>;
  pool::Vector<Listed> listed;
  listed.reserve(parameters.size());
  for (const Parameter& parameter : parameters) {
    if (parameter.grad().defined()) listed.emplace_back(&parameter.grad(), listed.size());
  }
  // Sorted by address to find the repeats, then put back, since the order of a sum decides its bits.
  std::ranges::sort(listed);
  listed.erase(std::ranges::unique(listed, {}, &Listed::first).begin(), listed.end());
  std::ranges::sort(listed, {}, &Listed::second);
  pool::Vector<Tensor> gradients;
  gradients.reserve(listed.size());
  for (const Listed& entry : listed) gradients.push_back(*entry.first);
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
