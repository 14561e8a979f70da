#include <gradus/nn/dropout.hpp>

#include <gradus/autograd/ops/sampling.hpp>
#include <gradus/nn/support.hpp>

namespace gradus::nn {

Dropout::Dropout(double probability) : p(detail::fraction("Dropout", "p", probability)) {}

Tensor Dropout::forward(const Tensor& x) const { return dropout(x, p, is_training()); }

}  // namespace gradus::nn
