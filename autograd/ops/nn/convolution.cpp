// Convolution and its transpose: their checks, and gradients of every order.
#include <gradus/autograd/ops/nn/convolution.hpp>

#include <gradus/autograd/ops/nn/images.hpp>
#include <gradus/autograd/ops/reductions.hpp>
#include <gradus/lib/kernels/conv/convolution.hpp>

namespace gradus {

using namespace ops;
using kernel::Convolution;

namespace {

// A convolution is linear in its input and in its weight, and the gradients of each of these three are the
// other two. So it has derivatives of every order.
Tensor convolved(const Convolution& conv, const Tensor& x, const Tensor& weight, const Tensor& bias,
                 Size2 size, Activation activation = Activation::none);
Tensor transposed(const Convolution& conv, const Tensor& y, const Tensor& weight, const Tensor& bias,
                  Size2 size);

Tensor for_weight(const Convolution& conv, const Tensor& x, const Tensor& dy, const Shape& shape,
                  const Array& d_bias = {}) {
  const Tensor d_weight = empty(shape, x.dtype());
  kernel::convolve_for_weight(conv, d_weight.array(), d_bias, channels_last(x), channels_last(dy));
  return record("conv2d_backward", d_weight, {x, dy}, save(x, dy), [conv](const Context& c) {
    if (c.needs(0)) c.send(0, transposed(conv, c.saved(1), c.grad(), {}, image_size(c.input_shape(0))));
    if (c.needs(1)) c.send(1, convolved(conv, c.saved(0), c.grad(), {}, image_size(c.input_shape(1))));
  });
}

// So that several kernels, forward and backward, share one change of layout.
Tensor with_channels_last(const Tensor& image) {
  if (image.array().permute({0, 2, 3, 1}).is_contiguous()) return image;
  return image.permute({0, 2, 3, 1}).contiguous().permute({0, 3, 1, 2});
}

Tensor convolved(const Convolution& conv, const Tensor& x, const Tensor& weight, const Tensor& bias,
                 Size2 size, Activation activation) {
  const Tensor y = empty_image(x.size(0), weight.size(0), size, x.dtype()), none;
  kernel::convolve(conv, channels_last(y), channels_last(x), weight.array(), contiguous_or_none(bias),
                   activation);
  return record("conv2d", y, {x, weight, bias}, save(x, weight, activation == Activation::none ? none : y),
                [conv, activation](const Context& c) {
                  const Tensor g = with_channels_last(gradient_before(activation, c, 2));
                  const bool bias_comes_free = c.needs(2) && c.needs(1) && !is_grad_enabled();
                  Tensor d_bias = bias_comes_free ? empty(c.input_shape(2), g.dtype()) : Tensor();
                  if (c.needs(1))
                    c.send(1, for_weight(conv, c.saved(0), g, c.input_shape(1), contiguous_or_none(d_bias)));
                  if (c.needs(2)) c.send(2, bias_comes_free ? std::move(d_bias) : sum(g, {0, 2, 3}));
                  if (c.needs(0))
                    c.send(0, transposed(conv, g, c.saved(1), {}, image_size(c.input_shape(0))));
                });
}

Tensor transposed(const Convolution& conv, const Tensor& y, const Tensor& weight, const Tensor& bias,
                  Size2 size) {
  const Tensor x = empty_image(y.size(0), weight.size(1) * conv.groups, size, y.dtype());
  kernel::convolve_transposed(conv, channels_last(x), channels_last(y), weight.array(),
                              contiguous_or_none(bias));
  return record("conv_transpose2d", x, {y, weight, bias}, save(y, weight), [conv](const Context& c) {
    const Tensor g = with_channels_last(c.grad());
    if (c.needs(0)) c.send(0, convolved(conv, g, c.saved(1), {}, image_size(c.input_shape(0))));
    if (c.needs(1)) c.send(1, for_weight(conv, g, c.saved(0), c.input_shape(1)));
    if (c.needs(2)) c.send(2, sum(g, {0, 2, 3}));
  });
}

void check_weight(const char* op, int spatial_dims, const Tensor& weight, int64_t groups) {
  if (weight.dim() != spatial_dims + 2 || weight.numel() == 0) {
    fail(op, ": expected a weight of ", spatial_dims + 2, " dimensions, none empty, got shape ",
         weight.shape());
  }
  if (groups < 1 || weight.size(0) % groups != 0) {
    fail(op, ": ", groups, " groups don't divide the first dimension of a weight of shape ", weight.shape());
  }
}

void check_channels(const char* op, const Tensor& image, int64_t channels, const Tensor& x) {
  if (image.size(1) != channels) fail(op, ": expected ", channels, " input channels, got shape ", x.shape());
}

Tensor convolution(const char* op, int spatial_dims, const Tensor& x, const Tensor& weight,
                   const Tensor& bias, const ConvolutionOptions<Size2>& options, Activation activation) {
  real_dtype(op, {x, weight, bias});
  check_weight(op, spatial_dims, weight, options.groups);
  check_optional_shape(op, "a bias", bias, {weight.size(0)});
  const Tensor filters = spatial_dims == 1 ? weight.unsqueeze(2) : weight;
  const Convolution conv{{image_size(filters.shape()), options.stride, options.padding, options.dilation},
                         options.groups};
  check_window(op, conv.window);
  return on_images(op, spatial_dims, x, [&](const Tensor& image) {
    check_channels(op, image, weight.size(1) * options.groups, x);
    const Size2 size = window_places(op, conv.window, x.shape(), image_size(image.shape()));
    return convolved(conv, with_channels_last(image), filters, bias, size, activation);
  });
}

}  // namespace

Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias,
              const ConvolutionOptions<int64_t>& options, Activation activation) {
  return convolution("conv1d", 1, x, weight, bias,
                     {{1, options.stride}, {0, options.padding}, {1, options.dilation}, options.groups},
                     activation);
}

Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
              const ConvolutionOptions<Size2>& options, Activation activation) {
  return convolution("conv2d", 2, x, weight, bias, options, activation);
}

Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const TransposedConvolutionOptions& options) {
  const char* op = "conv_transpose2d";
  real_dtype(op, {x, weight, bias});
  check_weight(op, 2, weight, options.groups);
  check_optional_shape(op, "a bias", bias, {weight.size(1) * options.groups});
  const kernel::Window window{image_size(weight.shape()), options.stride, options.padding, options.dilation};
  check_window(op, window);
  return on_images(op, 2, x, [&](const Tensor& image) {
    check_channels(op, image, weight.size(0), x);
    const auto along = [&](int64_t Size2::* axis) {
      const int64_t extra = options.output_padding.*axis, input = image_size(image.shape()).*axis;
      if (extra < 0 || extra >= std::max(window.stride.*axis, window.dilation.*axis)) {
        fail(op, ": output_padding must be smaller than the stride or the dilation, got ",
             options.output_padding);
      }
      const int64_t size = Shape{input, window.stride.*axis}.numel() - window.stride.*axis -
                           2 * window.padding.*axis + window.dilation.*axis * (window.size.*axis - 1) +
                           extra + 1;
      if (input == 0 || size < 1)
        fail(op, ": nothing is left of an input of shape ", x.shape(), " with padding ", window.padding);
      return size;
    };
    return transposed({window, options.groups}, with_channels_last(image), weight, bias,
                      {along(&Size2::h), along(&Size2::w)});
  });
}

}  // namespace gradus
