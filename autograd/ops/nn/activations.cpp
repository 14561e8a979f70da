// Activations and their gradients.
#include <gradus/autograd/ops/nn/activations.hpp>

#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/math.hpp>
#include <gradus/autograd/ops/reductions.hpp>
#include <gradus/autograd/ops/support.hpp>
#include <gradus/lib/kernels/nn/softmax.hpp>

#include <numbers>

namespace gradus {

using namespace ops;

namespace {

// An activation whose gradient is one fused pass or, when it is to be differentiated again,
// `gradient(g, kept)` in ordinary ops.
template <class Gradient>
Tensor activation(const char* op, Formula formula, Formula fused, const Tensor& x, Keep keep,
                  Gradient gradient, kernel::Constants constants = {}) {
  const auto backward = [=](const Context& c) {
    return is_grad_enabled() ? gradient(c.grad(), c.saved(0))
                             : fused_gradient(c, fused, c.saved(0), constants);
  };
  return unary(op, formula, x, keep, backward, constants);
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
    if (is_grad_enabled()) {
      if (kind == kernel::Softmax::plain) return output * (g - sum(g * output, dim, true));
      const Tensor total = sum(g, dim, true);
      return g - exp(masked_fill(output, isnan(output) & (total == 0), 0)) * total;  // as the kernel does
    }
    Tensor result = g.is_contiguous() ? c.reuse_grad() : empty_like(g);
    kernel::softmax_gradient(kind, result.array(), g.array().contiguous(), output.array(), dim);
    return result;
  });
}

}  // namespace

Tensor tanh(const Tensor& x) {
  return unary("tanh", Formula::tanh, x, Keep::output,
               [](const Context& c) { return gradient_before(Activation::tanh, c, 0); });
}

Tensor relu(const Tensor& x) {
  if (x.dtype() == DType::i64) return maximum(x, 0);
  return unary("relu", Formula::relu, x, Keep::output,
               [](const Context& c) { return gradient_before(Activation::relu, c, 0); });
}

Tensor sigmoid(const Tensor& x) {
  return activation("sigmoid", Formula::sigmoid, Formula::sigmoid_gradient, x, Keep::output,
                    [](const Tensor& g, const Tensor& y) { return g * (1 - y) * y; });
}

Tensor leaky_relu(const Tensor& x, double negative_slope) {
  return activation("leaky_relu", Formula::leaky_relu, Formula::leaky_relu_gradient, x, Keep::input,
                    [=](const Tensor& g, const Tensor& z) { return where(z > 0, g, g * negative_slope); },
                    {negative_slope});
}

Tensor elu(const Tensor& x, double alpha) {
  const auto gradient = [=](const Tensor& g, const Tensor& z) {
    const Tensor below = z <= 0;
    return where(below, g * alpha * exp(where(below, z, 0)), g);  // an unused exp must not overflow
  };
  return activation("elu", Formula::elu, Formula::elu_gradient, x, Keep::input, gradient, {alpha});
}

Tensor gelu(const Tensor& x) {
  return activation(
      "gelu", Formula::gelu, Formula::gelu_gradient, x, Keep::input, [](const Tensor& g, const Tensor& z) {
        using namespace std::numbers;
        return g * (0.5 * (1 + erf(z / sqrt2)) + z * exp(-0.5 * square(z)) * (inv_sqrtpi / sqrt2));
      });
}

Tensor silu(const Tensor& x) {
  return activation("silu", Formula::silu, Formula::silu_gradient, x, Keep::input,
                    [](const Tensor& g, const Tensor& z) {
                      const Tensor s = sigmoid(z);
                      return g * s * (1 + z * (1 - s));
                    });
}

Tensor softplus(const Tensor& x, double beta, double threshold) {
  if (beta == 0) fail("softplus: beta must not be 0");
  return activation(
      "softplus", Formula::softplus, Formula::softplus_gradient, x, Keep::input,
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
