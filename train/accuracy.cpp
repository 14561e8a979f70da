// Accuracy for one logit or several, against classes or probabilities.
#include <gradus/train/evaluate.hpp>

#include <gradus/autograd/factories.hpp>
#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/math.hpp>
#include <gradus/autograd/ops/nn/loss.hpp>
#include <gradus/autograd/ops/nn/loss_observer.hpp>
#include <gradus/autograd/ops/reductions.hpp>

#include <cmath>

namespace gradus::train {
namespace {

Tensor most_probable_classes(const Tensor& probabilities) {
  constexpr double rounding = 1e-2;  // Lets probabilities that were stored with a few digits pass.
  if (any(abs(sum(probabilities.to(DType::f64), 1) - 1) > rounding).item() != 0) {
    fail("accuracy: targets in the shape of the logits, ", probabilities.shape(),
         ", must be probabilities that sum to 1; for several labels a row, flatten both");
  }
  return argmax(probabilities, 1);
}

}  // namespace

Tensor Accuracy::operator()(const Tensor& logits, const Tensor& targets) const {
  const int64_t width = logits.dim() > 1 ? logits.size(1) : 1;
  const Shape shape = logits.dim() > 1 ? logits.shape().erased(1) : logits.shape();
  const bool is_binary = width == 1;
  const bool fits = targets.shape() == shape || targets.shape() == logits.shape() ||
                    (logits.dim() == 1 && targets.shape() == shape.inserted(1, 1));
  if (logits.dim() == 0 || !fits) {
    fail("accuracy: expected logits [N, C, ...] and labels [N, ...], got shapes ", logits.shape(), " and ",
         targets.shape());
  }
  const bool has_probabilities = !is_binary && targets.shape() != shape;
  const auto predictions = (is_binary ? logits > 0 : argmax(logits, 1)).to_vector<double>();
  const auto labels = (has_probabilities ? most_probable_classes(targets) : targets).to_vector<double>();

  const ops::LossObserver* loss = ops::LossObserver::current;
  const int64_t usual = NLLLossOptions().ignore_index;
  const int64_t ignored = ignore_index.value_or(loss != nullptr ? loss->ignore_index.value_or(usual) : usual);
  const auto last_class = static_cast<double>(is_binary ? 1 : width - 1);
  int64_t right = 0, counted = 0;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const double label = labels[i];
    // A negative label is no class; but beside one logit, -1 may be meant for "no".
    if (!has_probabilities && (label == static_cast<double>(ignored) || (label < 0 && !is_binary))) continue;
    if (!(label >= 0 && label <= last_class) || (!is_binary && label != std::floor(label))) {
      fail("accuracy: expected classes from 0 to ", last_class, ", got ", label,
           "; to leave such targets out, use train::Accuracy{.ignore_index = ", label, "}");
    }
    ++counted;
    if (predictions[i] == std::nearbyint(label)) ++right;
  }
  return pooled_mean(full({}, right, DType::f64), counted);
}

Tensor accuracy(const Tensor& logits, const Tensor& targets) { return Accuracy()(logits, targets); }

}  // namespace gradus::train
