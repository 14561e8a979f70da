#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/loss.hpp>
#include <gradus/autograd/ops/math.hpp>
#include <gradus/autograd/ops/support.hpp>
#include <gradus/lib/squared_error.hpp>

namespace gradus {

using namespace ops;

[[gnu::flatten]] Tensor mse_loss(const Tensor& input, const Tensor& target, LossOptions options) {
  check_loss_shapes("mse_loss", input, target);
  const DType dtype = real_dtype("mse_loss", {input, target});
  if (options.reduction == Reduction::none) return square(input - target);
  if (!input.is_contiguous() || !target.is_contiguous()) {
    const Dims order = input.array().memory_order();
    return mse_loss(input.permute(order).contiguous(), target.permute(order).contiguous(), options);
  }

  const double scale = options.reduction == Reduction::mean ? 1 / static_cast<double>(input.numel()) : 1;
  const Tensor loss = empty({}, dtype);
  kernel::squared_error(loss.array(), input.array(), target.array(), scale);
  return record("mse_loss", loss, {input, target}, save(input, target), [scale](const Context& c) {
    const Tensor &x = c.saved(0), &y = c.saved(1);
    Tensor slope;
    if (is_grad_enabled()) {
      slope = (x - y) * (2 * scale * c.grad());
    } else {
      slope = empty_like(x);
      kernel::scaled_difference(slope.array(), x.array(), y.array(), 2 * scale * c.grad().item());
    }
    if (c.needs(1)) c.send(1, -slope);
    c.send(0, std::move(slope));
  });
}

}  // namespace gradus
