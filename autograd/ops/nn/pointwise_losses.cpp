// The L1, Huber and binary cross-entropy losses.
#include <gradus/autograd/ops/math.hpp>
#include <gradus/autograd/ops/nn/activations.hpp>
#include <gradus/autograd/ops/nn/loss_terms.hpp>

#include <cmath>

namespace gradus {
namespace {

using namespace ops;

void check_pointwise(const char* op, const Tensor& input, const Tensor& target) {
  check_loss_shapes(op, input, target);
  real_dtype(op, {input, target});
}

Tensor positive_weights(const Tensor& target, const Tensor& pos_weight) {
  return pos_weight.defined() ? target * pos_weight : target;
}

// Of (1 - target) softplus(x) + pos_weight target softplus(-x). Each class has its own term, so that the
// small gradient of a confident, right answer is no difference of large numbers.
void binary_cross_entropy_backward(const Context& c) {
  const Tensor &x = c.saved(0), &target = c.saved(1), &pos_weight = c.saved(2), &g = c.grad();
  const auto exact_softplus = [](const Tensor& z) { return softplus(z, 1, INFINITY); };
  if (c.needs(0))
    c.send(0, g * ((1 - target) * sigmoid(x) - positive_weights(target, pos_weight) * sigmoid(-x)));
  if (c.needs(1))
    c.send(1, g * (pos_weight.defined() ? pos_weight * exact_softplus(-x) - exact_softplus(x) : -x));
  if (c.needs(2)) c.send(2, g * target * exact_softplus(-x));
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
  const Tensor positive = positive_weights(target.detach(), options.pos_weight);
  const Tensor values = compute(op, Formula::binary_cross_entropy, input.dtype(),
                                {&input.array(), &target.array(), &positive.array()});
  const Tensor terms = record(op, values, {input, target, options.pos_weight},
                              save(input, target, options.pos_weight), binary_cross_entropy_backward);
  return reduce_terms(options.weight.defined() ? terms * options.weight : terms, options.reduction);
}

}  // namespace gradus
