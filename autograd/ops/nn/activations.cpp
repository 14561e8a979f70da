// Activations and their gradients.
#include <gradus/autograd/ops/nn/activations.hpp>

#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/math.hpp>
#include <gradus/autograd/ops/reductions.hpp>
#include <gradus/autograd/ops/support.hpp>
#include <gradus/lib/kernels/conditioning.hpp>
#include <gradus/lib/kernels/nn/softmax.hpp>

#include <numbers>

namespace gradus {

using namespace ops;

namespace {

// An activation whose gradient is one fused pass or, when it is to be differentiated again,
// `gradient(g, x)` in ordinary ops.
template <class Gradient>
Tensor activation(const char* op, Formula formula, Formula fused, const Tensor& x, Gradient gradient,
                  kernel::Constants constants = {}) {
  const auto backward = [=](const Context& c) {
    return is_grad_enabled() ? gradient(c.grad(), c.saved(0))
                             : fused_gradient(c, fused, c.saved(0), constants);
  };
  return unary(op, formula, x, Keep::input, backward, constants);
}

// tanh or sigmoid. The slope comes from the output or, where that has saturated, from the input.
// `curvature(y)` is the second derivative over the first.
template <class Curvature>
Tensor saturating(const char* op, Formula formula, Formula gradient, const Tensor& x, Curvature curvature) {
  const Tensor y = compute(op, formula, x.dtype(), {&x.array()});
  return record(op, y, {x}, save(x, y), [=](const Context& c) {
    const Tensor &input = c.saved(0), &output = c.saved(1), &g = c.grad();
    if (!is_grad_enabled()) {
      Tensor result = empty_gradient_like(c, output);
      kernel::apply(gradient, result.array(), {&g.array(), &output.array(), &input.array()});
      return result;
    }
    const Tensor one = ones({}, g.dtype());
    const Tensor slope = compute(op, gradient, g.dtype(), {&one.array(), &output.array(), &input.array()});
    return g * record(op, slope, {input}, save(slope, output), [=](const Context& second) {
             return second.grad() * second.saved(0) * curvature(second.saved(1));
           });
  });
}

// Softmax's gradient in ordinary ops, with the kernel's care for a probability near 1.
Tensor composed_softmax_gradient(kernel::Softmax kind, const Tensor& g, const Tensor& y, int64_t dim) {
  if (kind == kernel::Softmax::plain) {
    const Tensor rough = y * (g - sum(g * y, dim, true));
    return rough - y * sum(rough, dim, true);
  }
  const Tensor total = sum(g, dim, true), log_p = masked_fill(y, isnan(y) & (total == 0), 0);
  return where(log_p > -kernel::saturation, (g - total) - expm1(log_p) * total, g - exp(log_p) * total);
}

// A dimension that is innermost in memory, or that the kernel doesn't support, is first moved to the end.
Tensor softmax_along(const char* op, kernel::Softmax kind, const Tensor& x, int64_t dim) {
  real_dtype(op, {x});
  dim = wrap_dim(op, dim, x.shape());
  if (dim < x.dim() - 1 && (x.strides()[dim] == 1 || !kernel::softmax_supports(x.shape(), dim))) {
    Dims order;
    for (int64_t i = 0; i < x.dim(); ++i) order.push_back(i);
    order = order.erased(dim).inserted(x.dim() - 1, dim);
    return softmax_along(op, kind, x.permute(order), -1).permute(inverse_permutation(order));
  }
  const Tensor y = empty_like(x);
  kernel::softmax(kind, y.array(), x.array().contiguous(), dim);
  return record(op, y, {x}, save(y), [kind, dim](const Context& c) {
    const Tensor &g = c.grad(), &output = c.saved(0);
    if (is_grad_enabled()) return composed_softmax_gradient(kind, g, output, dim);
    Tensor result = g.is_contiguous() ? c.reuse_grad() : empty_like(g);
    kernel::softmax_gradient(kind, result.array(), g.array().contiguous(), output.array(), dim);
    return result;
  });
}

}  // namespace

Tensor tanh(const Tensor& x) {
  return saturating("tanh", Formula::tanh, Formula::tanh_gradient, promote_to_real(x),
                    [](const Tensor& y) { return -2 * y; });
}

Tensor relu(const Tensor& x) {
  if (x.dtype() == DType::i64) return maximum(x, 0);
  return unary("relu", Formula::relu, x, Keep::output,
               [](const Context& c) { return gradient_before(Activation::relu, c, 0); });
}

Tensor sigmoid(const Tensor& x) {
  return saturating("sigmoid", Formula::sigmoid, Formula::sigmoid_gradient, promote_to_real(x),
                    [](const Tensor& y) { return 1 - 2 * y; });
}

Tensor leaky_relu(const Tensor& x, double negative_slope) {
  return activation("leaky_relu", Formula::leaky_relu, Formula::leaky_relu_gradient, x,
                    [=](const Tensor& g, const Tensor& z) { return where(z > 0, g, g * negative_slope); },
                    {negative_slope});
}

Tensor elu(const Tensor& x, double alpha) {
  const auto gradient = [=](const Tensor& g, const Tensor& z) {
    const Tensor below = z <= 0;
    return where(below, g * alpha * exp(where(below, z, 0)), g);  // an unused exp must not overflow
  };
  return activation("elu", Formula::elu, Formula::elu_gradient, x, gradient, {alpha});
}

Tensor gelu(const Tensor& x) {
  const auto second_gradient = [](const Context& c) {
    using namespace std::numbers;
    const Tensor &z = c.saved(0), density = exp(-0.5 * square(z)) * (inv_sqrtpi / sqrt2);
    return c.grad() * (2 * density - z * (z * density));
  };
  const auto gradient = [=](const Tensor& g, const Tensor& z) {
    const Tensor one = ones({}, z.dtype());  // the kernel's slope, because 1 + erf would cancel in the tail
    const Tensor slope = compute("gelu", Formula::gelu_gradient, z.dtype(), {&one.array(), &z.array()});
    return g * record("gelu", slope, {z}, save(z), second_gradient);
  };
  return activation("gelu", Formula::gelu, Formula::gelu_gradient, x, gradient);
}

Tensor silu(const Tensor& x) {
  return activation("silu", Formula::silu, Formula::silu_gradient, x,
                    [](const Tensor& g, const Tensor& z) { return g * sigmoid(z) * (1 + z * sigmoid(-z)); });
}

Tensor softplus(const Tensor& x, double beta, double threshold) {
  if (beta == 0) fail("softplus: beta must not be 0");
  return activation(
      "softplus", Formula::softplus, Formula::softplus_gradient, x,
      [=](const Tensor& g, const Tensor& z) { return where(z * beta > threshold, g, g * sigmoid(z * beta)); },
      {beta, threshold});
}

Tensor softmax(const Tensor& x, int64_t dim) {
  return softmax_along("softmax", kernel::Softmax::plain, x, dim);
}
Tensor log_softmax(const Tensor& x, int64_t dim) {
  return softmax_along("log_softmax", kernel::Softmax::log, x, dim);
}

}  // namespace gradus
