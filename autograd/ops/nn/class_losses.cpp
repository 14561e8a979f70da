// cross_entropy and nll_loss, composed from differentiable ops.
#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/indexing.hpp>
#include <gradus/autograd/ops/nn/activations.hpp>
#include <gradus/autograd/ops/nn/loss.hpp>
#include <gradus/autograd/ops/nn/loss_observer.hpp>
#include <gradus/autograd/ops/reductions.hpp>
#include <gradus/autograd/ops/support.hpp>

namespace gradus {
namespace {

using namespace ops;

/// Checks the input and the class weights, and returns the dimension of the classes.
int64_t class_dim(const char* op, const Tensor& input, const Tensor& weight) {
  real_dtype(op, {input, weight});
  const int64_t dim = input.dim() > 1 ? 1 : 0;
  if (input.dim() == 0 || input.size(dim) == 0) {
    fail(op, ": expected an input of shape [classes] or [batch, classes, ...], got ", input.shape());
  }
  check_optional_shape(op, "weight", weight, {input.size(dim)});
  return dim;
}

/// The sum over the classes of `values`, each times its weight if there are any.
Tensor sum_over_classes(const Tensor& values, Tensor weight, int64_t dim) {
  if (!weight.defined()) return sum(values, dim);
  while (weight.dim() < values.dim() - dim) weight = weight.unsqueeze(-1);
  return sum(values * weight, dim);
}

/// The loss from each sample's log-likelihood. A mean divides by `count`.
Tensor negate_and_reduce(const Tensor& likelihoods, const Operand& count, Reduction reduction) {
  if (reduction == Reduction::none) return -likelihoods;
  return reduction == Reduction::sum ? observed_sum(-sum(likelihoods))
                                     : pooled_mean(-sum(likelihoods), count);
}

/// Checks the classes, and returns how many of them are ignored.
int64_t count_ignored(const char* op, const Tensor& input, int64_t dim, const Tensor& target,
                      int64_t ignore_index) {
  if (target.dtype() != DType::i64) {
    fail(op, ": expected classes of type i64, got ", target.dtype(), "; convert them with .to(DType::i64)");
  }
  if (target.shape() != input.shape().erased(dim)) {
    fail(op, ": expected a target of shape ", input.shape().erased(dim), " for an input of shape ",
         input.shape(), ", got ", target.shape());
  }
  const Tensor labels = target.contiguous();
  const int64_t classes = input.shape()[dim];
  int64_t ignored = 0;
  for (const int64_t label : labels.values<int64_t>()) {
    if (label == ignore_index) {
      ++ignored;
    } else if (label < 0 || label >= classes) {
      fail(op, ": expected classes in [0, ", classes, "), got ", label);
    }
  }
  return ignored;
}

Tensor class_loss(const char* op, const Tensor& log_p, int64_t dim, const Tensor& target,
                  const CrossEntropyOptions& options) {
  const int64_t ignored_count = count_ignored(op, log_p, dim, target, options.ignore_index);
  if (LossObserver* observer = LossObserver::current; observer != nullptr && !observer->ignore_index)
    observer->ignore_index = options.ignore_index;
  const Tensor ignored = ignored_count > 0 ? target == options.ignore_index : Tensor();
  const auto without_ignored = [&](const Tensor& x) {
    return ignored.defined() ? masked_fill(x, ignored, 0) : x;
  };

  const Tensor labels = without_ignored(target);
  Tensor likelihoods = gather(log_p, dim, labels.unsqueeze(dim)).squeeze(dim), total_weight;
  if (options.weight.defined()) {
    const Tensor weights = index_select(options.weight, 0, labels.flatten()).reshape(labels.shape());
    likelihoods = likelihoods * weights;
    total_weight = sum(without_ignored(weights));
  }
  if (const double share = options.label_smoothing; share > 0) {
    likelihoods =
        likelihoods * (1 - share) + sum_over_classes(log_p, options.weight, dim) * (share / log_p.size(dim));
  }
  return negate_and_reduce(
      without_ignored(likelihoods),
      total_weight.defined() ? Operand(total_weight) : Operand(target.numel() - ignored_count),
      options.reduction);
}

}  // namespace

Tensor nll_loss(const Tensor& input, const Tensor& target, const NLLLossOptions& options) {
  return class_loss(
      "nll_loss", input, class_dim("nll_loss", input, options.weight), target,
      {.weight = options.weight, .ignore_index = options.ignore_index, .reduction = options.reduction});
}

Tensor cross_entropy(const Tensor& input, const Tensor& target, const CrossEntropyOptions& options) {
  constexpr const char* op = "cross_entropy";
  const int64_t dim = class_dim(op, input, options.weight);
  const double share = options.label_smoothing;
  if (!(share >= 0 && share <= 1)) fail(op, ": expected label_smoothing in [0, 1], got ", share);
  const Tensor log_p = log_softmax(input, dim);
  if (!is_real(target.dtype()) || target.shape() != input.shape())
    return class_loss(op, log_p, dim, target, options);

  real_dtype(op, {input, target});
  if (options.ignore_index >= 0) fail(op, ": ignore_index needs a target of classes, got probabilities");
  const Tensor smoothed = share > 0 ? target * (1 - share) + share / input.size(dim) : target;
  const Tensor likelihoods = sum_over_classes(log_p * smoothed, options.weight, dim);
  return negate_and_reduce(likelihoods, likelihoods.numel(), options.reduction);
}

}  // namespace gradus
