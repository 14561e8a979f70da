// Convolutions and the transposed convolution.
#pragma once

#include <gradus/autograd/ops/nn/convolution.hpp>
#include <gradus/nn/layers/built_in.hpp>

namespace gradus::nn {

template <class Size>
struct ConvOptions {
  Size stride = 1, padding = 0, dilation = 1;
  int64_t groups = 1;
  bool bias = true;
};

/// Conv1d takes [N, C, L] and Conv2d [N, C, H, W]; N may be left out.
template <class Size>
struct Conv : detail::BuiltIn<Conv<Size>> {
  Conv(int64_t in_channels, int64_t out_channels, Size kernel_size, const ConvOptions<Size>& chosen = {});
  Conv(int64_t, int64_t, Size, UnnamedStride)  // write {.stride = {h, w}}
    requires std::same_as<Size, Size2>
  = delete;

  Tensor forward(const Tensor& x) const override { return forward(x, Activation::none); }
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Woverloaded-virtual"  // an override of forward(x) hides this, as it should
  /// With the activation in the same pass.
  Tensor forward(const Tensor& x, Activation activation) const final;
#pragma GCC diagnostic pop
  void members(Visitor& visit) override { detail::visit_weight_and_bias(visit, weight, bias); }
  [[nodiscard]] std::string name() const override { return std::same_as<Size, Size2> ? "Conv2d" : "Conv1d"; }
  [[nodiscard]] std::string settings() const override;

  ConvolutionOptions<Size> options;
  Tensor weight, bias;  ///< [out_channels, in_channels / groups, kernel...] and [out_channels]
};

extern template struct Conv<int64_t>;
extern template struct Conv<Size2>;
using Conv1d = Conv<int64_t>;
using Conv2d = Conv<Size2>;

struct ConvTransposeOptions {
  Size2 stride = 1, padding = 0, output_padding = 0;
  int64_t groups = 1;
  bool bias = true;
  Size2 dilation = 1;
};

/// The transpose of a Conv2d with the same options: a stride enlarges the image.
struct ConvTranspose2d : detail::BuiltIn<ConvTranspose2d> {
  ConvTranspose2d(int64_t in_channels, int64_t out_channels, Size2 kernel_size,
                  const ConvTransposeOptions& chosen = {});
  ConvTranspose2d(int64_t, int64_t, Size2, UnnamedStride) = delete;  // write {.stride = {h, w}}

  Tensor forward(const Tensor& x) const override { return conv_transpose2d(x, weight, bias, options); }
  void members(Visitor& visit) override { detail::visit_weight_and_bias(visit, weight, bias); }
  [[nodiscard]] std::string settings() const override;

  TransposedConvolutionOptions options;
  Tensor weight, bias;  ///< [in_channels, out_channels / groups, kh, kw] and [out_channels]
};

}  // namespace gradus::nn
