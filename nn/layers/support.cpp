// The layers' first weights, out of line to keep <cmath> out of every user's compile.
#include <gradus/nn/layers/support.hpp>

#include <cmath>

namespace gradus::nn::detail {

Tensor uniform_parameter(const Shape& shape, int64_t fan) {
  const double bound = fan > 0 ? 1 / std::sqrt(static_cast<double>(fan)) : 0;
  return parameter(init::uniform_(empty(shape), -bound, bound));
}

}  // namespace gradus::nn::detail
