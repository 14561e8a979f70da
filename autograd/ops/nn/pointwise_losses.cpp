// The L1, Huber and binary cross-entropy losses.
#include <gradus/autograd/ops/math.hpp>
#include <gradus/autograd/ops/nn/activations.hpp>
#include <gradus/autograd/ops/nn/loss_terms.hpp>

namespace gradus {
namespace {

using namespace ops;

void check_pointwise(const char* op, const Tensor& input, const Tensor& target) {
  check_loss_shapes(op, input, target);
  real_dtype(op, {input, target});
}

}  // namespace

Tensor l1_loss(const Tensor& input, const Tensor& target, LossOptions options) {
  check_pointwise("l1_loss", input, target);
  return reduce_terms(abs(input - target), options.reduction);
}

Tensor huber_loss(const Tensor& input, const Tensor& target, HuberLossOptions options) {
  check_pointwise("huber_loss", input, target);
  const double delta = options.delta;
  if (!(delta > 0)) fail("huber_loss: expected a positive delta, got ", delta);
  const Tensor terms =
      compute("huber_loss", Formula::huber, input.dtype(), {&input.array(), &target.array()}, {delta});
  const auto backward = [delta](const Context& c) {
    send_opposites(c, c.grad() * clamp(c.saved(0) - c.saved(1), -delta, delta));
  };
  return reduce_terms(record("huber_loss", terms, {input, target}, save(input, target), backward),
                      options.reduction);
}

Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target,
                                        const BCEWithLogitsOptions& options) {
  constexpr const char* op = "binary_cross_entropy_with_logits";
  check_loss_shapes(op, input, target);
  real_dtype(op, {input, target, options.weight, options.pos_weight});
  for (const Tensor* scale : {&options.weight, &options.pos_weight}) {
    if (scale->defined() && !broadcasts_to(scale->shape(), target.shape())) {
      fail(op, ": expected weights that broadcast to shape ", target.shape(), ", got shape ", scale->shape());
    }
  }
  // -log sigmoid(x). Past this threshold softplus is the identity to the last bit of a double.
  Tensor positive = softplus(-input, 1, 40);
  if (options.pos_weight.defined()) positive = positive * ((options.pos_weight - 1) * target + 1);
  const Tensor terms = (1 - target) * input + positive;
  return reduce_terms(options.weight.defined() ? terms * options.weight : terms, options.reduction);
}

}  // namespace gradus
