// The calling thread's LossObserver, and the two ways in which a loss reports to it.
#include <gradus/autograd/ops/nn/loss_observer.hpp>

#include <gradus/autograd/factories.hpp>
#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/nn/loss.hpp>

#include <utility>

namespace gradus {
namespace ops {

LossObserver::LossObserver(std::span<const double> substitutes)
    : substitutes_(substitutes), previous_(std::exchange(current, this)) {}

LossObserver::~LossObserver() { current = previous_; }

Tensor LossObserver::add_mean(const Tensor& total, const Operand& count) {
  const double number = count.tensor() != nullptr ? count.tensor()->item() : count.number().as<double>();
  Tensor result = total / (number != 0 ? count : Operand(1));
  if (means.size() < substitutes_.size()) result = full_like(result, substitutes_[means.size()]);
  means.push_back({result, result.item(), number});
  return result;
}

Tensor observed_sum(Tensor loss) {
  if (LossObserver::current != nullptr) LossObserver::current->sum = loss;
  return loss;
}

}  // namespace ops

Tensor pooled_mean(const Tensor& total, const Operand& count) {
  if (total.numel() != 1 || (count.tensor() != nullptr && count.tensor()->numel() != 1))
    fail("pooled_mean: expected a total and a count of one element each; sum them first");
  ops::LossObserver* observer = ops::LossObserver::current;
  return observer != nullptr ? observer->add_mean(total, count) : total / count;
}

}  // namespace gradus
