// Jacobians and Hessians, one backward pass for each row.
#include <gradus/autograd/engine.hpp>
#include <gradus/autograd/factories.hpp>
#include <gradus/autograd/functional.hpp>
#include <gradus/autograd/ops/joining.hpp>

namespace gradus::autograd {
namespace {

/// The gradient of a one-element `y`: zeros if it doesn't depend on `x`.
Tensor gradient_or_zeros(const Tensor& y, const Tensor& x, bool create_graph) {
  if (!y.requires_grad()) return zeros_like(x);
  const Tensor gradient =
      grad(y, {x}, {.retain_graph = true, .create_graph = create_graph, .allow_unused = true})[0];
  return gradient.defined() ? gradient : zeros_like(x);
}

}  // namespace

Tensor jacobian(const UnaryFunction& f, const Tensor& x, JacobianOptions options) {
  if (!f) fail("jacobian: expected a function, got an empty one");
  if (!is_real(x.dtype())) fail("jacobian: expected f32 or f64, got ", x.dtype(), "; convert it with .to()");
  const GradMode recording(true);
  // A tensor of its own, so that other uses of x inside f don't count.
  const Tensor input = options.create_graph && x.requires_grad() ? x.clone() : x.detach().requires_grad_();
  const Tensor y = f(input), flat = y.flatten();
  Shape shape = y.shape();
  for (const int64_t size : x.shape()) shape.push_back(size);
  if (y.numel() == 0) return zeros(shape, x.dtype());
  Tensors rows;
  for (int64_t i = 0; i < y.numel(); ++i)
    rows.push_back(gradient_or_zeros(flat[i], input, options.create_graph).flatten());
  return stack(rows).reshape(shape);
}

Tensor hessian(const UnaryFunction& f, const Tensor& x, JacobianOptions options) {
  if (!f) fail("hessian: expected a function, got an empty one");
  const auto gradient = [&f](const Tensor& input) {
    const Tensor y = f(input);
    if (y.numel() != 1) fail("hessian: expected a function with a one-element result, got shape ", y.shape());
    return gradient_or_zeros(y, input, true);
  };
  return jacobian(gradient, x, options);
}

}  // namespace gradus::autograd
