// Sums, statistics, norms and extrema over dimensions.
// `dims` is one dimension or a list; an empty list means all of them.
#pragma once

#include <gradus/autograd/tensor.hpp>

#include <optional>

namespace gradus {

/// Booleans are counted, as i64.
Tensor sum(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
Tensor mean(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
Tensor logsumexp(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
/// The p-norm, for p > 0 or infinity. Its gradient at zero is zero.
Tensor norm(const Tensor& x, double p = 2, const Dims& dims = {}, bool keepdim = false);

struct VarianceOptions {
  double correction = 1;  ///< The sum of squares is divided by n - correction.
  bool keepdim = false;
};
Tensor var(const Tensor& x, const Dims& dims = {}, VarianceOptions options = {});
/// PyTorch's `std`, a name that C++ has taken.
Tensor stddev(const Tensor& x, const Dims& dims = {}, VarianceOptions options = {});

/// Tied elements share the gradient.
Tensor amax(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
Tensor amin(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
Tensor max(const Tensor& x);
Tensor min(const Tensor& x);

struct ValuesAndIndices {
  Tensor values, indices;
};
/// The first of tied elements is picked, and gets the gradient.
ValuesAndIndices max(const Tensor& x, int64_t dim, bool keepdim = false);
ValuesAndIndices min(const Tensor& x, int64_t dim, bool keepdim = false);
/// With no `dim`, an index into the flattened tensor.
Tensor argmax(const Tensor& x, std::optional<int64_t> dim = {}, bool keepdim = false);
Tensor argmin(const Tensor& x, std::optional<int64_t> dim = {}, bool keepdim = false);

/// Whether any, or every, element is other than zero.
Tensor any(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
Tensor all(const Tensor& x, const Dims& dims = {}, bool keepdim = false);

/// Undoes a broadcast from `shape`.
Tensor sum_to_size(const Tensor& x, const Shape& shape);

}  // namespace gradus
