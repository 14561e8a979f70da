// Identity matrices, evenly spaced values and cumulative sums.
#pragma once

#include <gradus/autograd/tensor.hpp>

namespace gradus {

/// Ones on the diagonal of an [n, n] or [rows, cols] matrix of zeros.
Tensor eye(int64_t n, DType dtype = DType::f32);
Tensor eye(int64_t rows, int64_t cols, DType dtype = DType::f32);

/// `steps` evenly spaced values; the first is `start` and the last is `end`.
Tensor linspace(double start, double end, int64_t steps, DType dtype = DType::f32);

/// Running sums along `dim`. Booleans are counted, as i64.
Tensor cumsum(const Tensor& x, int64_t dim);

}  // namespace gradus
