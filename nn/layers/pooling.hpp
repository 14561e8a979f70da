// Pooling layers. The 1d ones take [N, C, L] and the 2d ones [N, C, H, W]; N may be left out.
#pragma once

#include <gradus/autograd/ops/nn/pooling.hpp>
#include <gradus/nn/layers/built_in.hpp>

namespace gradus::nn {
namespace detail {

/// A pooling op with its kernel size and options.
template <class Derived, class Size, class Options, Tensor (*Op)(const Tensor&, Size, const Options&)>
struct Pool : BuiltIn<Derived> {
  explicit Pool(Size size, const Options& chosen = {}) : kernel_size(size), options(chosen) {}
  Pool(Size, UnnamedStride)  // write {.stride = {h, w}}
    requires std::same_as<Size, Size2>
  = delete;

  Tensor forward(const Tensor& x) const override { return Op(x, kernel_size, options); }
  [[nodiscard]] std::string settings() const override {
    return join(kernel_size, unless_default(0, "stride", options.stride),
                unless_default(0, "padding", options.padding));
  }

  Size kernel_size;
  Options options;
};

/// Averages over windows that give a result of the size asked for.
template <class Derived, class Size, Tensor (*Op)(const Tensor&, Size)>
struct AdaptivePool : BuiltIn<Derived> {
  explicit AdaptivePool(Size size) : output_size(size) {}

  Tensor forward(const Tensor& x) const override { return Op(x, output_size); }
  [[nodiscard]] std::string settings() const override { return join(output_size); }

  Size output_size;
};

}  // namespace detail

struct MaxPool1d : detail::Pool<MaxPool1d, int64_t, MaxPoolOptions<int64_t>, max_pool1d> {
  using Pool::Pool;
};
struct MaxPool2d : detail::Pool<MaxPool2d, Size2, MaxPoolOptions<Size2>, max_pool2d> {
  using Pool::Pool;
};
struct AvgPool1d : detail::Pool<AvgPool1d, int64_t, AvgPoolOptions<int64_t>, avg_pool1d> {
  using Pool::Pool;
};
struct AvgPool2d : detail::Pool<AvgPool2d, Size2, AvgPoolOptions<Size2>, avg_pool2d> {
  using Pool::Pool;
};
struct AdaptiveAvgPool1d : detail::AdaptivePool<AdaptiveAvgPool1d, int64_t, adaptive_avg_pool1d> {
  using AdaptivePool::AdaptivePool;
};
struct AdaptiveAvgPool2d : detail::AdaptivePool<AdaptiveAvgPool2d, Size2, adaptive_avg_pool2d> {
  using AdaptivePool::AdaptivePool;
};

}  // namespace gradus::nn
