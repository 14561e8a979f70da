// The normalizations: argument checks, fused kernels, and definitions in ordinary ops.
#include <gradus/autograd/ops/nn/normalization.hpp>

#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/math.hpp>
#include <gradus/autograd/ops/nn/activations.hpp>
#include <gradus/autograd/ops/nn/fused.hpp>
#include <gradus/autograd/ops/reductions.hpp>
#include <gradus/autograd/ops/rescaling.hpp>
#include <gradus/lib/kernels/conditioning.hpp>
#include <gradus/lib/kernels/nn/batch_norm.hpp>
#include <gradus/lib/kernels/nn/layer_norm.hpp>

#include <cmath>
#include <limits>

namespace gradus {

using namespace ops;

namespace {

void check_eps(const char* op, double eps) {
  if (!(eps >= 0)) fail(op, ": eps must not be negative, got ", eps);
}

// y weight + bias, each optional and first given this shape.
Tensor affine(Tensor y, const Tensor& weight, const Tensor& bias, const Shape& shape) {
  if (weight.defined()) y = y * weight.reshape(shape);
  return bias.defined() ? y + bias.reshape(shape) : y;
}

// x / sqrt(mean(x^2) + eps) along `dims`, after subtracting the mean if `centers`. Accurate for any finite x.
Tensor normalized(const Tensor& x, const Dims& dims, double eps, bool centers) {
  const double least_unit = std::sqrt(eps);
  const Rescaled z = centers ? rescale_deviations(x, dims, least_unit) : rescale(x, dims, least_unit);
  return z.values * rsqrt(mean(square(z.values), dims, true) + square(least_unit / z.unit));
}

// The composed forms serve higher derivatives, and inputs on which the kernels would be inaccurate.
Tensor composed_row_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, int64_t rows,
                         const kernel::RowNorm& norm) {
  const Tensor y = normalized(x.reshape({rows, norm.length}), 1, norm.eps, norm.centers);
  return affine(y, weight, bias, {norm.length}).reshape(x.shape());
}

Tensor composed_batch_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& center,
                           const Tensor& variance, const BatchNormalizationOptions& options,
                           NormActivation activation) {
  const Shape each_channel{x.size(1), 1};
  const Tensor z = x.reshape({x.size(0), x.size(1), x.shape().sub(2, x.dim()).numel()});
  const Tensor y = options.training ? normalized(z, {0, 2}, options.eps, true)
                                    : (z - center.reshape(each_channel)) *
                                          rsqrt(variance + options.eps).reshape(each_channel);
  Tensor result = affine(y, weight, bias, each_channel).reshape(x.shape());
  switch (activation) {
    case NormActivation::none: break;
    case NormActivation::relu: return relu(result);
    case NormActivation::silu: return silu(result);
  }
  return result;
}

void row_norm_backward(const Context& c, const kernel::RowNorm& norm) {
  const Tensor &x = c.saved(0), &statistics = c.saved(3);
  if (is_grad_enabled()) {
    return differentiate_definition<3>(c, [&](const Tensor& input, const Tensor& weight, const Tensor& bias) {
      return composed_row_norm(input, weight, bias, statistics.size(0), norm);
    });
  }
  Tensor dx = c.grad().is_contiguous() ? c.reuse_grad() : empty_like(x);
  const Tensor d_affine = empty({2, norm.length}, x.dtype());
  kernel::normalize_rows_gradient(norm, dx.array(), d_affine.array(), c.grad().array().contiguous(),
                                  statistics.array(), x.array().contiguous(), contiguous_or_none(c.saved(1)));
  c.send(0, std::move(dx));
  for (const int i : {1, 2}) {
    if (c.needs(i)) c.send(i, Tensor(d_affine.array().select(0, i - 1).reshape(c.input_shape(i))));
  }
}

Tensor row_norm(const char* op, const Tensor& x, const Shape& shape, const Tensor& weight, const Tensor& bias,
                double eps, bool centers) {
  real_dtype(op, {x, weight, bias});
  const int64_t leading = x.dim() - shape.size();
  if (shape.empty() || leading < 0 || x.shape().sub(leading, x.dim()) != shape) {
    fail(op, ": expected an input whose last sizes are ", shape, ", got shape ", x.shape());
  }
  check_optional_shape(op, "a weight", weight, shape);
  check_optional_shape(op, "a bias", bias, shape);
  check_eps(op, eps);
  const kernel::RowNorm norm{shape.numel(), eps, centers};
  const Tensor y = empty_like(x),
               statistics = empty({x.shape().sub(0, leading).numel(), kernel::row_statistics}, x.dtype());
  if (!kernel::normalize_rows(norm, y.array(), statistics.array(), x.array().contiguous(),
                              contiguous_or_none(weight), contiguous_or_none(bias))) {
    return composed_row_norm(x, weight, bias, statistics.size(0), norm);
  }
  return record(op, y, {x, weight, bias}, save(x, weight, bias, statistics),
                [norm](const Context& c) { row_norm_backward(c, norm); });
}

// [N, C, ...] as the kernels' [outer, C, inner], keeping the channels last if that is where `model` has them.
class ChannelLayout {
 public:
  explicit ChannelLayout(const Array& model) : strides_(contiguous_strides(model.shape())) {
    const Shape& shape = model.shape();
    for (int64_t dim = 0; dim < shape.size(); ++dim) order_.push_back(dim);
    flat_ = {shape[0], shape[1], shape.sub(2, shape.size()).numel()};
    const Dims channels_last = order_.erased(1).inserted(shape.size() - 1, 1);
    if (model.is_contiguous() || !model.permute(channels_last).is_contiguous()) return;
    order_ = channels_last;
    flat_ = {flat_[0] * flat_[2], shape[1], 1};
    strides_ = model.strides();
  }

  [[nodiscard]] bool is_that_of(const Tensor& x) const { return x.array().permute(order_).is_contiguous(); }
  [[nodiscard]] Array of(const Tensor& x) const {
    return x.array().permute(order_).contiguous().reshape(flat_);
  }
  [[nodiscard]] Tensor empty_like(const Tensor& x) const {
    return Tensor(Array(x.shape(), x.dtype(), strides_));
  }

 private:
  Dims order_;
  Shape flat_;
  Strides strides_;
};

void batch_norm_backward(const Context& c, const BatchNormalizationOptions& options,
                         NormActivation activation) {
  const Tensor &x = c.saved(0), &center = c.saved(3), &variance = c.saved(4);
  if (is_grad_enabled()) {
    return differentiate_definition<3>(c, [&](const Tensor& input, const Tensor& weight, const Tensor& bias) {
      return composed_batch_norm(input, weight, bias, center, variance, options, activation);
    });
  }
  const bool activates = activation != NormActivation::none;
  const ChannelLayout layout(x.array());
  std::array gradients{Tensor(), empty_like(center), empty_like(center)};
  if (c.needs(0) || activates)
    gradients[0] = layout.is_that_of(c.grad()) ? c.reuse_grad() : layout.empty_like(x);
  kernel::normalize_channels_gradient(
      {center.array(), variance.array(), contiguous_or_none(c.saved(5)), contiguous_or_none(c.saved(1)),
       activates ? contiguous_or_none(c.saved(2)) : Array(), options.eps, activation},
      gradients[0].defined() ? layout.of(gradients[0]) : Array(), gradients[1].array(), gradients[2].array(),
      layout.of(c.grad()), layout.of(x));
  for (std::size_t i = 0; i < gradients.size(); ++i) c.send(i, std::move(gradients[i]));
}

}  // namespace

Tensor layer_norm(const Tensor& x, const Shape& normalized_shape, const Tensor& weight, const Tensor& bias,
                  double eps) {
  return row_norm("layer_norm", x, normalized_shape, weight, bias, eps, true);
}

Tensor rms_norm(const Tensor& x, const Shape& normalized_shape, const Tensor& weight,
                std::optional<double> eps) {
  const auto epsilon = []<class T>(T) -> double { return std::numeric_limits<T>::epsilon(); };
  if (!eps) eps = with_real_type(real_dtype("rms_norm", {x}), epsilon);
  return row_norm("rms_norm", x, normalized_shape, weight, {}, *eps, false);
}

Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                  const Tensor& weight, const Tensor& bias, const BatchNormalizationOptions& options,
                  NormActivation activation) {
  const char* op = "batch_norm";
  const DType dtype = real_dtype(op, {x, running_mean, running_var, weight, bias});
  if (x.dim() < 2) fail(op, ": expected an input of shape [N, C, ...], got ", x.shape());
  const Shape channels{x.size(1)};
  for (const Tensor* each : {&running_mean, &running_var, &weight, &bias}) {
    if (each->defined() && each->shape() != channels) {
      fail(op, ": expected ", each->numel(), " channels for statistics and weights of shape ", each->shape(),
           ", got shape ", x.shape());
    }
  }
  check_eps(op, options.eps);
  if (running_mean.defined() != running_var.defined() || (!options.training && !running_mean.defined())) {
    fail(op, ": expected both running statistics or, in training, neither");
  }
  const int64_t count = x.shape().erased(1).numel();
  if (options.training && count == 1)
    fail(op, ": training needs more than one value a channel, got shape ", x.shape());

  const ChannelLayout layout(x.array());
  const Array values = layout.of(x);
  // Copies, because later batches change the running statistics in place.
  const auto moment = [&](const Tensor& running) {
    return options.training ? full(channels, 1, dtype) : Tensor(running.array().copy(dtype));
  };
  const Tensor center = moment(running_mean), variance = moment(running_var), y = layout.empty_like(x);
  const bool from_batch = options.training && count > 0;
  const Tensor residual = from_batch ? empty(channels, dtype) : Tensor();
  const kernel::ChannelNorm norm{center.array(),
                                 variance.array(),
                                 contiguous_or_none(residual),
                                 contiguous_or_none(weight),
                                 contiguous_or_none(bias),
                                 options.eps,
                                 activation};
  bool accurate = true;
  if (from_batch) {
    kernel::channel_moments(norm, values);
    accurate = kernel::all_moderate(variance.array(), options.eps);
    if (!accurate) {
      const Rescaled z = rescale_deviations(Tensor(values), {0, 2});
      center.copy_(z.center.flatten());
      variance.copy_((mean(square(z.values), {0, 2}, true) * z.unit * z.unit).flatten());
    }
    if (running_mean.defined()) {
      const NoGrad guard;
      running_mean.mul_(1 - options.momentum).add_(center, options.momentum);
      running_var.mul_(1 - options.momentum).add_(variance, options.momentum * count / (count - 1));
    }
  }
  if (!accurate) return composed_batch_norm(x, weight, bias, center, variance, options, activation);
  kernel::normalize_channels(norm, layout.of(y), values);
  return record(op, y, {x, weight, bias}, save(x, weight, bias, center, variance, residual),
                [=](const Context& c) { batch_norm_backward(c, options, activation); });
}

}  // namespace gradus
