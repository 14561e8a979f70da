// Losses that are no plain mean over the rows, and data on which that shows.
#pragma once

#include <gradus/gradus.hpp>

namespace gradus::test {

/// 11 sequences [2, 5] of classes 1 to 3, padded with class 0. Sequences 0 and 6 are all padding.
inline data::TensorDataset padded_sequences() {
  Generator random(3);
  const Tensor labels = zeros({11, 5}, DType::i64);
  for (int64_t row = 0; row < 11; ++row) {
    for (int64_t i = 0; i < row % 6; ++i) labels[row][i].fill_(1 + random.below(3));
  }
  return {randn({11, 2, 5}, random, DType::f64), labels};
}

/// Each takes f64 logits [N, 4, 5] and those classes.
inline train::Metrics uneven_losses() {
  const Tensor weight = tensor({0.0, 1.0, 5.0, 0.2}, DType::f64);
  using Arg = const Tensor&;
  return {
      {"ignored", [](Arg x, Arg y) { return cross_entropy(x, y, {.ignore_index = 0}); }},
      {"weighted", [=](Arg x, Arg y) { return nll_loss(log_softmax(x, 1), y, {.weight = weight + 1}); }},
      {"smoothed",
       [=](Arg x, Arg y) { return cross_entropy(x, y, {.weight = weight, .label_smoothing = 0.1}); }},
      {"summed",
       [](Arg x, Arg y) { return cross_entropy(x, y, {.ignore_index = 0, .reduction = Reduction::sum}); }},
      {"summed squares", [](Arg x, Arg) { return mse_loss(x, zeros_like(x), {Reduction::sum}); }},
      {"summed distances", [](Arg x, Arg) { return l1_loss(x, zeros_like(x), {Reduction::sum}); }},
      {"a sum by the rows",
       [](Arg x, Arg y) { return cross_entropy(x, y, {.reduction = Reduction::sum}) / x.size(0); }},
      {"masked",
       [](Arg x, Arg y) { return pooled_mean(sum(square(x.select(1, 0)) * (y != 0)), sum(y != 0)); }},
      {"combined", [=](Arg x, Arg y) {
         return 0.5 * cross_entropy(x, y, {.ignore_index = 0}) +
                2 * cross_entropy(-x, y, {.weight = weight}) + mean(square(x));
       }}};
}

}  // namespace gradus::test
