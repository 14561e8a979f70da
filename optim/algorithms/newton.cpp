// Newton's method, with the exact Hessian.
#include <gradus/optim/algorithms/newton.hpp>

#include <gradus/autograd/engine.hpp>
#include <gradus/autograd/factories.hpp>
#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/reductions.hpp>
#include <gradus/lib/kernels/linalg.hpp>
#include <gradus/optim/vectors.hpp>

#include <algorithm>
#include <cmath>

namespace gradus::optim {
namespace {

/// Row by row, as the gradient of each element of the gradient.
Tensor hessian_from(const Parameters& parameters, const std::vector<Tensor>& gradients) {
  const std::vector<Tensor> inputs(parameters.begin(), parameters.end());
  const int64_t size = total_size(parameters);
  Tensor hessian = zeros({size, size}, DType::f64);
  int64_t row = 0;
  for (const Tensor& gradient : gradients) {
    const Tensor elements = gradient.reshape({-1});
    for (int64_t i = 0; i < elements.numel(); ++i, ++row) {
      if (!elements.requires_grad()) continue;
      const auto second = autograd::grad(elements[i], inputs, {.retain_graph = true, .allow_unused = true});
      hessian[row].copy_(flat_gradient(parameters, second).to(DType::f64));
    }
  }
  return hessian;
}

}  // namespace

Tensor Newton::step(const Closure& closure) {
  const GradMode recording(true);
  const Tensor loss = call(closure);
  if (is_frozen()) {
    check_step(false);
    return loss.detach();
  }
  if (!loss.requires_grad() || loss.node()->spent) {
    fail("Newton: the closure must return the loss with its graph, and must not call backward()");
  }
  const std::vector<const autograd::Node*> leaves = autograd::leaves(loss);
  Parameters used;
  for (const Parameter& p : parameters()) {
    if (std::ranges::find(leaves, p.node()) != leaves.end()) used.push_back(p);
  }
  check_step(!used.empty());
  const int64_t size = total_size(used);
  if (size == 0) return loss.detach();
  if (size > max_elements) {
    fail("Newton: the Hessian of ", size, " elements is too large (at most ", max_elements, "); use LBFGS");
  }

  const auto gradients =
      autograd::grad(loss, std::vector<Tensor>(used.begin(), used.end()), {.create_graph = true});
  const Tensor hessian = hessian_from(used, gradients);
  const NoGrad no_grad;
  const Tensor gradient = flat_gradient(used, gradients).to(DType::f64).unsqueeze(1);
  Tensor(hessian.array().view({size}, {size + 1})).add_(options().damping);

  // As with the other optimizers, derivatives that aren't finite show in the weights.
  Array move = full({size, 1}, std::nan(""), DType::f64).array();
  if (all(isfinite(hessian)).item() != 0 && all(isfinite(gradient)).item() != 0) {
    const kernel::LuFactors factors(hessian.array());
    if (factors.is_singular())
      fail("Newton: the Hessian is singular; set a damping above ", options().damping);
    move = factors.solve(gradient.array(), false);
  }
  assign_flat(used, flat_values(used).to(DType::f64) - options().lr * Tensor(move).reshape({-1}));
  for (std::size_t i = 0; i < used.size(); ++i) used[i].set_grad(gradients[i].detach().clone());
  return loss.detach();
}

}  // namespace gradus::optim
