// Matrix products.
#pragma once

#include <gradus/autograd/tensor.hpp>
#include <gradus/lib/kernels/matmul/matrix.hpp>

namespace gradus {

/// NumPy's matmul: leading dimensions broadcast, and a vector is a row on the left, a column on the right.
Tensor matmul(const Tensor& a, const Tensor& b);

/// activation(x weight^T + bias), for x [..., in], weight [out, in] and an optional bias [out].
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
              Activation activation = Activation::none);

}  // namespace gradus
