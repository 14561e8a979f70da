#include <gradus/autograd/ops/nn/loss_terms.hpp>
#include <gradus/lib/kernels/nn/squared_error.hpp>

namespace gradus {

using namespace ops;

namespace {

[[gnu::noinline]] Tensor mse_loss_of_any_layout(const Tensor& input, const Tensor& target,
                                                Reduction reduction) {
  if (reduction != Reduction::none && input.strides() == target.strides() && input.array().is_dense()) {
    const Dims order = input.array().memory_order();
    return mse_loss(input.permute(order), target.permute(order), {reduction});
  }
  const Tensor terms =
      compute("mse_loss", Formula::squared_difference, input.dtype(), {&input.array(), &target.array()});
  const auto backward = [](const Context& c) { send_opposites(c, (c.saved(0) - c.saved(1)) * c.grad() * 2); };
  return reduce_terms(record("mse_loss", terms, {input, target}, save(input, target), backward), reduction);
}

[[gnu::flatten]] void mse_backward(const Context& c, double scale) {
  const Tensor &x = c.saved(0), &y = c.saved(1);
  if (is_grad_enabled()) return send_opposites(c, (x - y) * (scale * c.grad()));
  Tensor slope = empty_like(x);
  kernel::scaled_difference(slope.array(), x.array(), y.array(), scale * c.grad().item());
  send_opposites(c, std::move(slope));
}

}  // namespace

[[gnu::flatten]] Tensor mse_loss(const Tensor& input, const Tensor& target, LossOptions options) {
  check_loss_shapes("mse_loss", input, target);
  const DType dtype = real_dtype("mse_loss", {input, target});
  if (options.reduction == Reduction::none || !input.is_contiguous() || !target.is_contiguous())
    return mse_loss_of_any_layout(input, target, options.reduction);

  const double scale = options.reduction == Reduction::mean ? 1 / static_cast<double>(input.numel()) : 1;
  const Tensor loss = empty({}, dtype);
  kernel::squared_error(loss.array(), input.array(), target.array(), scale);
  Tensor result = record("mse_loss", loss, {input, target}, save(input, target),
                         [scale](const Context& c) { mse_backward(c, 2 * scale); });
  if (options.reduction == Reduction::sum) return observed_sum(result);
  return result;
}

}  // namespace gradus
