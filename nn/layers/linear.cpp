// Linear's first weights and summary.
#include <gradus/nn/layers/linear.hpp>

#include <gradus/nn/layers/support.hpp>

namespace gradus::nn {

Linear::Linear(int64_t in_features, int64_t out_features, LinearOptions options) {
  detail::at_least(0, "Linear", "in_features", in_features);
  detail::at_least(0, "Linear", "out_features", out_features);
  weight = detail::uniform_parameter({out_features, in_features}, in_features);
  if (options.bias) bias = detail::uniform_parameter({out_features}, in_features);
}

std::string Linear::settings() const {
  return join(weight.size(1), ", ", weight.size(0), detail::unless_default(true, "bias", bias.defined()));
}

}  // namespace gradus::nn
