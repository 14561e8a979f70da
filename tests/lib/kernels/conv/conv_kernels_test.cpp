// Convolution and pooling against their definitions.
#include <gradus/tests/lib/kernels/reference.hpp>

namespace gradus::test {
namespace {

TEST(Kernels, MaxPoolingOfLongSignals) {
  check_property(40, [] {
    const int64_t size = between(1, 9), length = between(64, 600), channels = between(1, 20);
    const MaxPoolOptions<int64_t> o{between(0, 5) == 0 ? 300 : between(1, 4), between(0, size / 2),
                                    between(1, 3), between(0, 1) == 0};
    const Tensor noise = randn({2, channels, length}, any_real_type()), x = where(noise > 2.5, NAN, noise);
    const Tensor y = max_pool1d(x, size, o);
    const std::vector<double> values = x.to_vector<double>();
    const auto largest = [&](int64_t row, int64_t place) {
      double best = -INFINITY;
      for (int64_t tap = 0; tap < size; ++tap) {
        const int64_t at = place * o.stride - o.padding + tap * o.dilation;
        if (at >= 0 && at < length && !std::isnan(best) && !(values[row * length + at] <= best))
          best = values[row * length + at];
      }
      return best;
    };
    RC_ASSERT(difference(y, tabulate(2 * channels, y.size(2), largest), exactly) == "");
  });
}

TEST(Kernels, AveragePoolingIsTheSameInEitherLayout) {
  check_property(20, [] {
    const Tensor x = randn({2, between(3, 5), between(30, 50), between(24, 40)}, DType::f64).requires_grad_();
    const int64_t size = between(2, 5), rows = between(0, 9);
    const AvgPoolOptions<Size2> options{between(2, 4), between(0, size / 2), between(0, 1) == 0,
                                        between(0, 1) == 0};
    const bool is_adaptive = between(0, 1) == 0;
    const auto pooled = [&](const Tensor& image) {
      return is_adaptive ? adaptive_avg_pool2d(image, {rows, size}) : avg_pool2d(image, size, options);
    };
    const Tensor by_rows = pooled(x),
                 by_pixels = pooled(x.permute({0, 2, 3, 1}).contiguous().permute({0, 3, 1, 2}));
    const autograd::GradOptions weighted{.grad_output = randn_like(by_rows)};
    RC_ASSERT(difference(by_rows, by_pixels) == "");
    RC_ASSERT(difference(autograd::grad(by_rows, {x}, weighted)[0],
                         autograd::grad(by_pixels, {x}, weighted)[0]) == "");
  });
}

/// Convolution from its definition, in slices and sums of doubles, so that autograd gives its gradients too.
Tensor naive_convolution(const Tensor& x, const Tensor& weight, const ConvolutionOptions<Size2>& o) {
  const Tensor padded = pad(x, {o.padding.w, o.padding.w, o.padding.h, o.padding.h});
  const int64_t height = weight.size(2), width = weight.size(3);
  Tensor total = zeros({}, x.dtype());
  for (int64_t i = 0; i < height; ++i) {
    for (int64_t j = 0; j < width; ++j) {
      const Tensor seen =
          padded.slice(2, i * o.dilation.h, padded.size(2) - (height - 1 - i) * o.dilation.h, o.stride.h)
              .slice(3, j * o.dilation.w, padded.size(3) - (width - 1 - j) * o.dilation.w, o.stride.w);
      const Tensor taps = weight.select(3, j).select(2, i).reshape({o.groups, -1, weight.size(1), 1, 1});
      total = total + sum(seen.reshape({x.size(0), o.groups, 1, -1, seen.size(2), seen.size(3)}) * taps, 3);
    }
  }
  return total.flatten(1, 2);
}

TEST(Kernels, ConvolutionsAndTheirGradients) {
  check_property(50, [] {
    const auto pair = [](int64_t least, int64_t most) {
      return Size2{between(least, most), between(least, most)};
    };
    const ConvolutionOptions<Size2> options{pair(1, 3), pair(0, 2), pair(1, 2), between(1, 3)};
    const int64_t channels = between(0, 1) == 0 ? 1 : between(1, 19),
                  filters = between(0, 2) == 0 ? 1 : between(1, 35);
    const Size2 kernel = pair(1, 3), image = pair(5, 17);
    const DType type = any_real_type();
    const Tensor x = any_layout(randn({between(1, 3), channels * options.groups, image.h, image.w}, type))
                         .requires_grad_();
    const Tensor weight =
        randn({filters * options.groups, channels, kernel.h, kernel.w}, type).requires_grad_();
    const Tensor ours = conv2d(x, weight, {}, options);
    const Tensor naive = naive_convolution(x.to(DType::f64), weight.to(DType::f64), options).to(type);
    const Tolerance tolerance = sum_tolerance(type, 1000);
    RC_ASSERT(difference(ours, naive, tolerance) == "");
    const autograd::GradOptions weighted{.grad_output = any_layout(randn_like(ours))};
    const auto found = autograd::grad(ours, {x, weight}, weighted),
               expected = autograd::grad(naive, {x, weight}, weighted);
    RC_ASSERT(difference(found[0], expected[0], tolerance) == "");
    RC_ASSERT(difference(found[1], expected[1], tolerance) == "");
  });
}

}  // namespace
}  // namespace gradus::test
