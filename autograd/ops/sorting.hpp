// Sorting along a dimension. Equal elements keep their order, and NaN counts as the largest value.
#pragma once

#include <gradus/autograd/ops/reductions.hpp>

namespace gradus {

ValuesAndIndices sort(const Tensor& x, int64_t dim = -1, bool descending = false);
Tensor argsort(const Tensor& x, int64_t dim = -1, bool descending = false);
/// The `k` largest (or smallest) elements along `dim`, the most extreme first.
ValuesAndIndices topk(const Tensor& x, int64_t k, int64_t dim = -1, bool largest = true);

}  // namespace gradus
