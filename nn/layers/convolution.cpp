// The convolution layers' checks, first weights and summaries.
#include <gradus/nn/layers/convolution.hpp>

namespace gradus::nn {
namespace {

Shape weight_shape(int64_t first, int64_t second, int64_t kernel) { return {first, second, kernel}; }
Shape weight_shape(int64_t first, int64_t second, Size2 kernel) {
  return {first, second, kernel.h, kernel.w};
}

template <class Size, class Options>
void check_convolution(const char* layer, int64_t in, int64_t out, Size kernel_size, const Options& options) {
  detail::at_least(1, layer, "in_channels", in);
  detail::at_least(1, layer, "out_channels", out);
  detail::at_least(1, layer, "kernel_size", kernel_size);
  detail::at_least(1, layer, "stride", options.stride);
  detail::at_least(0, layer, "padding", options.padding);
  detail::at_least(1, layer, "dilation", options.dilation);
  detail::at_least(1, layer, "groups", options.groups);
  if (in % options.groups != 0 || out % options.groups != 0) {
    fail(layer, ": expected channels that ", options.groups, " groups divide, got ", in, " and ", out);
  }
}

template <class Convolution>
void draw_weights(Convolution& layer, const Shape& shape, int64_t out_channels, bool has_bias) {
  const int64_t fan_in = shape.erased(0).numel();
  layer.weight = detail::uniform_parameter(shape, fan_in);
  if (has_bias) layer.bias = detail::uniform_parameter({out_channels}, fan_in);
}

template <class Convolution>
std::string window_settings(const Convolution& layer) {
  const auto& options = layer.options;
  return join(Size2(layer.weight.size(2), layer.weight.size(-1)),
              detail::unless_default(1, "stride", options.stride),
              detail::unless_default(0, "padding", options.padding),
              detail::unless_default(1, "dilation", options.dilation),
              detail::unless_default(1, "groups", options.groups),
              detail::unless_default(true, "bias", layer.bias.defined()));
}

}  // namespace

template <class Size>
Conv<Size>::Conv(int64_t in_channels, int64_t out_channels, Size kernel_size, const ConvOptions<Size>& chosen)
    : options{chosen.stride, chosen.padding, chosen.dilation, chosen.groups} {
  check_convolution(Conv::name().c_str(), in_channels, out_channels, kernel_size, options);
  draw_weights(*this, weight_shape(out_channels, in_channels / options.groups, kernel_size), out_channels,
               chosen.bias);
}

template <class Size>
Tensor Conv<Size>::forward(const Tensor& x, Activation activation) const {
  if constexpr (std::same_as<Size, Size2>) {
    return conv2d(x, weight, bias, options, activation);
  } else {
    return conv1d(x, weight, bias, options, activation);
  }
}

template <class Size>
std::string Conv<Size>::settings() const {
  return join(weight.size(1) * options.groups, ", ", weight.size(0), ", ", window_settings(*this));
}

template struct Conv<int64_t>;
template struct Conv<Size2>;

ConvTranspose2d::ConvTranspose2d(int64_t in_channels, int64_t out_channels, Size2 kernel_size,
                                 const ConvTransposeOptions& chosen)
    : options{chosen.stride, chosen.padding, chosen.output_padding, chosen.groups, chosen.dilation} {
  check_convolution("ConvTranspose2d", in_channels, out_channels, kernel_size, options);
  draw_weights(*this, weight_shape(in_channels, out_channels / options.groups, kernel_size), out_channels,
               chosen.bias);
}

std::string ConvTranspose2d::settings() const {
  return join(weight.size(0), ", ", weight.size(1) * options.groups, ", ", window_settings(*this),
              detail::unless_default(0, "output_padding", options.output_padding));
}

}  // namespace gradus::nn
