// The normalization layers' first weights, and BatchNorm's running statistics.
#include <gradus/nn/layers/normalization.hpp>

namespace gradus::nn {
namespace {

void check_normalization(const char* layer, const Shape& shape, double eps) {
  for (const int64_t size : shape) detail::at_least(0, layer, "a size", size);
  if (!(eps >= 0)) fail(layer, ": expected eps of at least 0, got ", eps);
}

}  // namespace

template <int Dimensions>
BatchNorm<Dimensions>::BatchNorm(int64_t channels, const BatchNormOptions& chosen)
    : num_features(channels), options(chosen) {
  check_normalization("BatchNorm", channels, options.eps);
  detail::fraction("BatchNorm", "momentum", options.momentum.value_or(0));
  if (options.affine) {
    weight = parameter(ones({channels}));
    bias = parameter(zeros({channels}));
  }
  if (options.track_running_stats) {
    running_mean = zeros({channels});
    running_var = ones({channels});
    num_batches_tracked = zeros({}, DType::i64);
  }
}

template <int Dimensions>
Tensor BatchNorm<Dimensions>::normalize(const Tensor& x, NormActivation activation) const {
  const bool rank_fits = x.dim() == Dimensions + 2 || (Dimensions == 1 && x.dim() == 2);
  if (!rank_fits || x.size(1) != num_features) {
    fail("expected ", Dimensions == 1 ? "[N, C] or [N, C, L]" : "[N, C, H, W]", " with ", num_features,
         " channels, got shape ", x.shape());
  }
  const bool tracked = running_mean.defined(), updates = tracked && this->is_training();
  const double momentum = options.momentum.value_or(updates ? 1 / (num_batches_tracked.item() + 1) : 0);
  Tensor y =
      batch_norm(x, running_mean, running_var, weight, bias,
                 {.training = updates || !tracked, .momentum = momentum, .eps = options.eps}, activation);
  if (updates) num_batches_tracked.add_(1);
  return y;
}

template <int Dimensions>
void BatchNorm<Dimensions>::members(Visitor& visit) {
  detail::visit_weight_and_bias(visit, weight, bias, Role::other);
  visit("running_mean", running_mean);
  visit("running_var", running_var);
  visit("num_batches_tracked", num_batches_tracked);
}

template struct BatchNorm<1>;
template struct BatchNorm<2>;

LayerNorm::LayerNorm(const Shape& shape, const LayerNormOptions& options)
    : normalized_shape(shape), eps(options.eps) {
  check_normalization("LayerNorm", shape, eps);
  if (options.elementwise_affine) weight = parameter(ones(shape));
  if (options.elementwise_affine && options.bias) bias = parameter(zeros(shape));
}

RMSNorm::RMSNorm(const Shape& shape, const RMSNormOptions& options)
    : normalized_shape(shape), eps(options.eps) {
  check_normalization("RMSNorm", shape, eps.value_or(0));
  if (options.elementwise_affine) weight = parameter(ones(shape));
}

}  // namespace gradus::nn
