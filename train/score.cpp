// Combines the losses and metrics of batches, and of ranks, by what each of them divided by.
#include <gradus/train/score.hpp>

#include <gradus/autograd/engine.hpp>
#include <gradus/autograd/ops/arithmetic.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>

namespace gradus::train::detail {
namespace {

using ObservedMean = ops::LossObserver::Mean;

/// Leaves the means that `result` may depend on, each with its slope. False if the slopes can't be found.
bool find_slopes(const Tensor& result, pool::Vector<ObservedMean>& means) {
  const auto is_result = [&](const ObservedMean& mean) {
    return mean.result.is_same(result) && mean.value == result.item();  // and not changed in place
  };
  if (std::ranges::any_of(means, is_result)) {
    std::erase_if(means, std::not_fn(is_result));
    return true;
  }
  if (means.size() > Score::max_means) means.clear();
  if (means.empty()) return true;
  if (!result.requires_grad() || result.node()->spent) return false;
  for (ObservedMean& mean : means) {
    Tensor slope;
    if (mean.result.requires_grad())
      autograd::grad_into({&slope, 1}, result, {mean.result}, {.retain_graph = true, .allow_unused = true});
    mean.slope = slope.defined() ? slope.item() : 0;
  }
  return true;
}

}  // namespace

Score Score::of_batch(const Tensor& result, int64_t rows, ops::LossObserver& observer) {
  Score score{.rows = static_cast<double>(rows)};
  if (result.is_same(observer.sum)) {
    score.sum = result.item();
    return score;
  }
  score.times_rows = result.item() * score.rows;
  if (!find_slopes(result, observer.means)) score.rows_without_slopes = score.rows;
  std::ranges::transform(observer.means, score.means.begin(), [&](const ObservedMean& mean) {
    const double term = mean.slope * mean.value;
    return Mean{score.rows, mean.count, term * score.rows, term * mean.divisor()};
  });
  return score;
}

Score& Score::operator+=(const Score& other) {
  auto fields = std::bit_cast<ScoreFields>(*this);
  std::ranges::transform(fields, std::bit_cast<ScoreFields>(other), fields.begin(), std::plus());
  return *this = std::bit_cast<Score>(fields);
}

std::span<const Score::Mean> Score::shared_means() const {
  const auto end = std::ranges::find(means, 0.0, &Mean::rows);
  const bool shared = std::all_of(means.begin(), end, [&](const Mean& mean) { return mean.rows == rows; });
  return {means.begin(), shared ? end : means.begin()};
}

double Score::value() const {
  double by_rows = times_rows, by_counts = 0;
  if (rows_without_slopes == 0 && std::isfinite(times_rows)) {
    for (const Mean& mean : shared_means()) {
      by_rows -= mean.times_rows;
      by_counts += mean.pooled();
    }
  }
  return by_rows / rows + by_counts + sum;
}

bool Score::is_empty() const {
  const auto has_no_count = [](const Mean& mean) { return mean.count == 0; };
  return !shared_means().empty() && std::ranges::all_of(means, has_no_count) && value() == 0;
}

std::vector<double> Score::substitutes() const {
  constexpr double rounding = 1e-12;  // Relative; means that agree so far had the same count in each row.
  const auto is_uneven = [](const Mean& mean) {
    return std::abs(mean.pooled() - mean.times_rows / mean.rows) > rounding * std::abs(mean.pooled());
  };
  std::vector<double> values;
  if (rows_without_slopes > 0 && std::ranges::any_of(shared_means(), is_uneven)) {
    for (const Mean& mean : shared_means()) values.push_back(mean.pooled());
  }
  return values;
}

Tensor Score::part(const Tensor& loss, int64_t own_rows, const ops::LossObserver& observer) const {
  if (loss.is_same(observer.sum)) return loss;
  const double share = static_cast<double>(own_rows) / rows;
  Tensor result = loss * share;
  for (std::size_t i = 0; i < shared_means().size(); ++i) {
    const ObservedMean& own = observer.means[i];
    const double due = means[i].count != 0 ? own.divisor() / means[i].count : share;
    if (due != share && own.slope != 0) result = result + own.result * (own.slope * (due - share));
  }
  return result;
}

}  // namespace gradus::train::detail
