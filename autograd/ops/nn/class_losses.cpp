// cross_entropy and nll_loss.
#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/indexing.hpp>
#include <gradus/autograd/ops/nn/activations.hpp>
#include <gradus/autograd/ops/nn/fused.hpp>
#include <gradus/autograd/ops/nn/loss.hpp>
#include <gradus/autograd/ops/nn/loss_observer.hpp>
#include <gradus/autograd/ops/reductions.hpp>
#include <gradus/autograd/ops/support.hpp>
#include <gradus/lib/kernels/nn/softmax.hpp>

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

Tensor at_classes(const Tensor& values, int64_t dim, const Tensor& labels) {
  return gather(values, dim, labels.unsqueeze(dim)).squeeze(dim);
}

/// at_classes(log_softmax(x, dim), dim, labels), without storing the other classes' logarithms or their
/// gradient of zeros. The labels are valid.
Tensor log_softmax_at(const Tensor& x, int64_t dim, const Tensor& labels) {
  if (dim < x.dim() - 1) {
    if (x.strides()[dim] != 1) return at_classes(log_softmax(x, dim), dim, labels);
    return log_softmax_at(x.transpose(dim, dim + 1), dim + 1, labels);
  }
  const Tensor y = empty(labels.shape(), x.dtype()), shifts = empty({labels.numel(), 2}, x.dtype());
  kernel::log_softmax_at(y.array(), shifts.array(), x.array().contiguous(), labels.array().contiguous());
  return record("log_softmax", y, {x}, save(x, labels, shifts), [dim](const Context& c) {
    const Tensor &logits = c.saved(0), &classes = c.saved(1);
    if (is_grad_enabled()) {
      return differentiate_definition<1>(
          c, [&](const Tensor& z) { return at_classes(log_softmax(z, dim), dim, classes); });
    }
    Tensor dx = empty(logits.shape(), logits.dtype());
    kernel::log_softmax_at_gradient(dx.array(), c.grad().array().contiguous(), c.saved(2).array(),
                                    logits.array().contiguous(), classes.array().contiguous());
    c.send(0, std::move(dx));
  });
}

/// `pick(input, dim, labels)` gives the log-likelihoods. For smoothing, `input` holds those of every class.
Tensor class_loss(const char* op, decltype(&at_classes) pick, const Tensor& input, int64_t dim,
                  const Tensor& target, const CrossEntropyOptions& options) {
  const int64_t ignored_count = count_ignored(op, input, dim, target, options.ignore_index);
  if (LossObserver* observer = LossObserver::current; observer != nullptr && !observer->ignore_index)
    observer->ignore_index = options.ignore_index;
  const Tensor ignored = ignored_count > 0 ? target == options.ignore_index : Tensor();
  const auto without_ignored = [&](const Tensor& x) {
    return ignored.defined() ? masked_fill(x, ignored, 0) : x;
  };

  const Tensor labels = without_ignored(target);
  Tensor likelihoods = pick(input, dim, labels), total_weight;
  if (options.weight.defined()) {
    const Tensor weights = index_select(options.weight, 0, labels.flatten()).reshape(labels.shape());
    likelihoods = likelihoods * weights;
    total_weight = sum(without_ignored(weights));
  }
  if (const double share = options.label_smoothing; share > 0) {
    likelihoods =
        likelihoods * (1 - share) + sum_over_classes(input, options.weight, dim) * (share / input.size(dim));
  }
  return negate_and_reduce(
      without_ignored(likelihoods),
      total_weight.defined() ? Operand(total_weight) : Operand(target.numel() - ignored_count),
      options.reduction);
}

}  // namespace

Tensor nll_loss(const Tensor& input, const Tensor& target, const NLLLossOptions& options) {
  return class_loss(
      "nll_loss", at_classes, input, class_dim("nll_loss", input, options.weight), target,
      {.weight = options.weight, .ignore_index = options.ignore_index, .reduction = options.reduction});
}

Tensor cross_entropy(const Tensor& input, const Tensor& target, const CrossEntropyOptions& options) {
  constexpr const char* op = "cross_entropy";
  const int64_t dim = class_dim(op, input, options.weight);
  const double share = options.label_smoothing;
  if (!(share >= 0 && share <= 1)) fail(op, ": expected label_smoothing in [0, 1], got ", share);
  if (!is_real(target.dtype()) || target.shape() != input.shape()) {
    return share > 0 ? class_loss(op, at_classes, log_softmax(input, dim), dim, target, options)
                     : class_loss(op, log_softmax_at, input, dim, target, options);
  }

  real_dtype(op, {input, target});
  if (options.ignore_index >= 0) fail(op, ": ignore_index needs a target of classes, got probabilities");
  const Tensor smoothed = share > 0 ? target * (1 - share) + share / input.size(dim) : target;
  const Tensor likelihoods = sum_over_classes(log_softmax(input, dim) * smoothed, options.weight, dim);
  return negate_and_reduce(likelihoods, likelihoods.numel(), options.reduction);
}

}  // namespace gradus
