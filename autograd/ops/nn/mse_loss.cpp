// The mean squared error, as one node.
#include <gradus/autograd/ops/nn/loss.hpp>
#include <gradus/autograd/ops/nn/loss_observer.hpp>
#include <gradus/autograd/ops/support.hpp>
#include <gradus/lib/kernels/nn/squared_error.hpp>

namespace gradus {

using namespace ops;

namespace {

// scale * sum((x - y)^2), unrecorded.
Tensor sum_of_squared_errors(const Array& x, const Array& y, double scale) {
  Tensor total = empty({}, x.dtype());
  kernel::squared_error(total.array(), x, y, scale);
  return total;
}

// (x - y) * scale * factor, in one pass where that is possible.
[[gnu::flatten]] Tensor scaled_error(const Tensor& x, const Tensor& y, double scale, const Tensor& factor) {
  const bool can_fuse =
      !is_grad_enabled() && factor.numel() == 1 && kernel::same_flat_layout(x.array(), y.array());
  if (!can_fuse) return (x - y) * (scale * factor);
  Tensor result = empty_laid_out_as(x.array(), x.dtype());
  kernel::scaled_difference(result.array(), x.array(), y.array(), scale * factor.item());
  return result;
}

}  // namespace

// Flattened, because calls are a large part of a small model's step.
[[gnu::flatten]] Tensor mse_loss(const Tensor& input, const Tensor& target, LossOptions options) {
  check_loss_shapes("mse_loss", input, target);
  const DType dtype = real_dtype("mse_loss", {input, target});
  const double scale = options.reduction == Reduction::mean ? 1 / static_cast<double>(input.numel()) : 1;
  const Tensor loss =
      options.reduction == Reduction::none
          ? compute("mse_loss", Formula::squared_difference, dtype, {&input.array(), &target.array()})
          : sum_of_squared_errors(input.array(), target.array(), scale);
  Tensor result = record("mse_loss", loss, {input, target}, save(input, target), [scale](const Context& c) {
    send_opposites(c, scaled_error(c.saved(0), c.saved(1), 2 * scale, c.grad()));
  });
  if (options.reduction == Reduction::sum) return observed_sum(result);
  return result;
}

}  // namespace gradus
