#include <gradus/nn/layers/dropout.hpp>

#include <gradus/autograd/ops/sampling.hpp>
#include <gradus/nn/layers/support.hpp>

namespace gradus::nn {

Dropout::Dropout(double probability) : p(detail::fraction("Dropout", "p", probability)) {}

Tensor Dropout::forward(const Tensor& x) const { return dropout(x, p, is_training()); }

}  // namespace gradus::nn
