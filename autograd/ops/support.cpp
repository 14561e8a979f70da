// The checks and the elementwise plumbing that the library's ops share.
#include <gradus/autograd/ops/support.hpp>

#include <gradus/autograd/ops/math.hpp>

#include <algorithm>

namespace gradus::ops {

void check_optional_shape(const char* op, const char* argument, const Tensor& x, const Shape& shape) {
  if (x.defined() && x.shape() != shape)
    fail(op, ": expected ", argument, " of shape ", shape, ", got ", x.shape());
}

void fail_loss_shapes(const char* op, const Tensor& input, const Tensor& target) {
  std::string sizes = to_string(input.shape());
  sizes = sizes.substr(1, sizes.size() - 2);
  fail(op, ": the input has shape ", input.shape(), " and the target ", target.shape(),
       ", but a loss never broadcasts",
       input.numel() == target.numel() ? join("; use target.reshape({", sizes, "})") : "");
}

Dims inverse_permutation(const Dims& order) {
  Dims inverse = order;
  for (int64_t i = 0; i < order.size(); ++i) inverse[order[i]] = i;
  return inverse;
}

Tensor compute(const char* op, Formula formula, DType dtype, kernel::Inputs inputs,
               kernel::Constants constants) {
  Shape shape = (*inputs.begin())->shape();
  for (const Array* input : inputs) {
    if (input->shape() != shape) shape = broadcast_shapes(op, shape, input->shape());
  }
  const auto* model = std::find_if(inputs.begin(), inputs.end(), [&](const Array* input) {
    return input->shape() == shape && !input->repeats_elements();
  });
  Tensor result = model != inputs.end() ? empty_laid_out_as(**model, dtype) : empty(shape, dtype);
  kernel::apply(formula, result.array(), inputs, constants);
  return result;
}

Tensor empty_gradient_like(const Context& c, const Tensor& x) {
  // Where the layouts differ, x's wins: the op before this one made it, and will want its gradient that way.
  const bool alike = c.grad().strides() == x.strides() || (c.grad().is_contiguous() && x.is_contiguous());
  return alike ? c.reuse_grad() : empty_laid_out_as(x.array(), x.dtype());
}

Tensor fused_gradient(const Context& c, Formula formula, const Tensor& x, kernel::Constants constants) {
  Tensor result = empty_gradient_like(c, x);
  kernel::apply(formula, result.array(), {&c.grad().array(), &x.array()}, constants);
  return result;
}

Tensor gradient_before(Activation activation, const Context& c, std::size_t output) {
  if (activation == Activation::none) return c.grad();
  const Tensor& y = c.saved(output);
  const bool is_relu = activation == Activation::relu;
  if (!is_grad_enabled())
    return fused_gradient(c, is_relu ? Formula::relu_gradient : Formula::fused_tanh_gradient, y);
  return is_relu ? where(y <= 0, 0, c.grad()) : c.grad() * (1 - square(y));
}

}  // namespace gradus::ops
