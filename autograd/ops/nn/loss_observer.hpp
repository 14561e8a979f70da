// How a loss tells the training loop what it divided by, so that batches can be combined exactly.
#pragma once

#include <gradus/autograd/tensor.hpp>

#include <optional>
#include <span>

namespace gradus::ops {

/// Collects what the losses on this thread report, for as long as it lives.
class LossObserver {
 public:
  /// One call of pooled_mean().
  struct Mean {
    Tensor result;
    double value, count;
    double slope = 1;  ///< The derivative of the final loss by this mean; the scorer fills it in.

    /// A mean of nothing is 0 here, and not NaN, since other batches or ranks may have something.
    [[nodiscard]] double divisor() const { return count != 0 ? count : 1; }
  };

  /// Call i of pooled_mean() returns `substitutes[i]`, if there is one.
  explicit LossObserver(std::span<const double> substitutes = {});
  LossObserver(const LossObserver&) = delete;
  LossObserver& operator=(const LossObserver&) = delete;
  ~LossObserver();

  /// The thread's newest, or null.
  static inline thread_local LossObserver* current = nullptr;
  /// pooled_mean(), while this one is current.
  Tensor add_mean(const Tensor& total, const Operand& count);

  pool::Vector<Mean> means;
  Tensor sum;                           ///< The latest loss with Reduction::sum.
  std::optional<int64_t> ignore_index;  ///< That of the first class loss.

 private:
  std::span<const double> substitutes_;
  LossObserver* previous_;
};

/// Every loss with Reduction::sum passes its result through this.
Tensor observed_sum(Tensor loss);

}  // namespace gradus::ops
