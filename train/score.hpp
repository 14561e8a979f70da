// A loss or a metric over several batches or ranks, with the value that one batch of all their rows has.
#pragma once

#include <gradus/autograd/ops/nn/loss_observer.hpp>

#include <array>
#include <vector>

namespace gradus::train::detail {

/// The sums from which that value follows. A batch's result counts by its rows, except that each
/// pooled_mean() in it, such as a cross-entropy, counts by its own divisor, and that a loss with
/// Reduction::sum is added up. It holds only doubles, so that it can be summed and saved as an array.
struct Score {
  /// More means than this in one result are taken for a loop over the rows, and are not pooled.
  static constexpr std::size_t max_means = 8;

  /// Of a batch whose `result` was computed under `observer`, whose means get their slopes.
  static Score of_batch(const Tensor& result, int64_t rows, ops::LossObserver& observer);
  Score& operator+=(const Score& other);

  /// 0 if is_empty().
  [[nodiscard]] double value() const;
  /// Whether there was nothing to take a mean of, as when every target is ignored.
  [[nodiscard]] bool is_empty() const;
  /// Without a graph, nothing says how a result depends on the means in it. Where that matters, this gives
  /// the means over all batches: value() is right for results computed with these in place of their own.
  [[nodiscard]] std::vector<double> substitutes() const;
  /// A rank's part of this loss, from the loss of its own rows. The parts' gradients sum to the batch's.
  [[nodiscard]] Tensor part(const Tensor& loss, int64_t own_rows, const ops::LossObserver& observer) const;

  struct Mean {
    double rows = 0, count = 0;
    double times_rows = 0, times_count = 0;  ///< Its slope and its value, times each of those.

    [[nodiscard]] double pooled() const { return count != 0 ? times_count / count : 0; }
  };
  /// Those that every batch had; none if the batches differ in that.
  [[nodiscard]] std::span<const Mean> shared_means() const;

  double rows = 0, times_rows = 0;
  double sum = 0;  ///< Of the results that are sums.
  double rows_without_slopes = 0;
  std::array<Mean, max_means> means{};
};

/// A Score's fields, for std::bit_cast.
using ScoreFields = std::array<double, sizeof(Score) / sizeof(double)>;

}  // namespace gradus::train::detail
