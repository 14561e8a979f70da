// Each method of convolution at the sizes of real models: its accuracy, and its bits at any thread count.
#include <gradus/tests/support/properties.hpp>
#include <gradus/tests/support/tensors.hpp>

#include <gradus/lib/kernels/conv/direct.hpp>
#include <gradus/lib/kernels/conv/winograd.hpp>

namespace gradus::test {
namespace {

struct ConvolutionCase {
  Shape images, weight;
  ConvolutionOptions<Size2> options;
  Activation activation = Activation::none;

  /// The result, and the gradients of the images, the weight and the bias.
  [[nodiscard]] std::vector<Tensor> run(DType type) const {
    Generator generator(1);
    const auto draw = [&](const Shape& shape) { return randn(shape, generator).to(type); };
    const Tensor x = draw(images).requires_grad_(),
                 w = (draw(weight) / std::sqrt(weight.numel() / weight[0])).requires_grad_(),
                 bias = draw({weight[0]}).requires_grad_();
    const Tensor y = conv2d(x, w, bias, options, activation);
    // No gradient passes near ReLU's kink, where rounding would decide it.
    std::vector<Tensor> results =
        autograd::grad(y, {x, w, bias}, {.grad_output = draw(y.shape()) * y.detach()});
    results.push_back(y);
    return results;
  }
};

/// The op table's bound: 1e-5 of the largest result. f64 never takes Winograd's method.
std::string difference_from_f64(const ConvolutionCase& c) {
  const std::vector<Tensor> found = c.run(DType::f32), expected = c.run(DType::f64);
  for (std::size_t i = 0; i < found.size(); ++i) {
    const Tolerance tolerance{.atol = 1e-5 * max(abs(expected[i])).item()};
    const std::string text = difference(found[i].to(DType::f64), expected[i], tolerance);
    if (!text.empty()) return join("result ", i, " of ", c.images, " and ", c.weight, " ", text);
  }
  return "";
}

TEST(Kernels, WinogradIsChosenWhereItSavesWork) {
  EXPECT_EQ(kernel::winograd::best_side({32, 16, 16, 64}, 64), 4);
  EXPECT_EQ(kernel::winograd::best_side({32, 2, 2, 512}, 512), 2);
  EXPECT_EQ(kernel::winograd::best_side({64, 28, 28, 32}, 1), 0);
  EXPECT_EQ(kernel::winograd::best_side({64, 1, 1, 256}, 256), 0);
}

TEST(Kernels, WinogradAgreesWithTheDirectMethod) {
  std::map<int64_t, int> sides;
  check_property(40, [&] {
    const int64_t ins = between(24, 70), outs = between(24, 70), most = between(0, 2) == 0 ? 2 : 13;
    const Size2 padding{between(0, 3), between(0, 3)};
    const auto input_for = [&](int64_t pad) { return std::max<int64_t>(between(2, most) + 2 - 2 * pad, 1); };
    const ConvolutionCase c{{between(2, 12), ins, input_for(padding.h), input_for(padding.w)},
                            {outs, ins, 3, 3},
                            {.padding = padding},
                            static_cast<Activation>(between(0, 2))};
    ++sides[kernel::winograd::best_side(
        {c.images[0], c.images[2] + 2 * padding.h - 2, c.images[3] + 2 * padding.w - 2, outs}, ins)];
    RC_ASSERT(difference_from_f64(c) == "");
  });
  EXPECT_GE(sides[2], 3);
  EXPECT_GE(sides[4], 3);
}

const std::vector<ConvolutionCase>& real_layers() {
  static const std::vector<ConvolutionCase> layers{
      {{6, 32, 30, 30}, {40, 32, 3, 3}, {.padding = 1}},                  // many of Winograd's blocks
      {{8, 260, 4, 4}, {70, 260, 3, 3}, {.padding = 1}},                  // deep, with few pixels
      {{8, 140, 2, 2}, {96, 140, 3, 3}, {.padding = 1}},                  // blocks of 2
      {{5, 3, 40, 40}, {24, 3, 7, 7}, {.stride = 2, .padding = 3}},       // a stem
      {{6, 48, 9, 9}, {80, 48, 3, 3}, {.stride = 2, .padding = 1}},       // downsampling
      {{4, 24, 20, 20}, {72, 24, 1, 1}, {}},                              // pointwise
      {{6, 150, 14, 14}, {150, 1, 5, 5}, {.padding = 2, .groups = 150}},  // depthwise
      {{6, 200, 12, 12}, {100, 8, 3, 3}, {.padding = 1, .groups = 25}}};
  return layers;
}

TEST(Kernels, ConvolutionsOfRealLayersAreAccurate) {
  for (const ConvolutionCase& layer : real_layers()) EXPECT_EQ(difference_from_f64(layer), "");
}

TEST(Kernels, ConvolutionsOfImagesOnePixelWide) {
  const Tensor latent = tensor({1.0, 2.0, 3.0, 4.0}).reshape({2, 2, 1, 1});
  EXPECT_THAT(conv_transpose2d(latent, ones({2, 1, 2, 2})), has_values({3, 3, 3, 3, 7, 7, 7, 7}));
  EXPECT_THAT(conv2d(arange(5.0).reshape({1, 1, 1, 5}).transpose(2, 3), ones({1, 1, 3, 1})),
              has_values({3, 6, 9}));

  // Against the same pixels with zeros beside them.
  check_property(40, [] {
    const int64_t groups = between(1, 3), ins = between(1, 4), side = between(1, 3), dim = between(2, 3);
    const Shape shape = Shape(between(1, 3), groups * ins, between(1, 4), between(1, 4)).with(dim, 1);
    const Tensor x = any_layout(randn(shape)).requires_grad_();
    const Tensor weight = randn({groups * between(1, 4), ins, side, side}).requires_grad_();
    const int64_t padding = side / 2;
    const Tensor y = conv2d(x, weight, {}, {.padding = padding, .groups = groups});
    const Tensor wide = conv2d(pad(x, {3, 3, 3, 3}), weight, {}, {.groups = groups});
    const Tensor expected =
        wide.slice(2, 3 - padding).slice(2, 0, y.size(2)).slice(3, 3 - padding).slice(3, 0, y.size(3));
    const autograd::GradOptions weighted{.grad_output = any_layout(randn_like(y))};
    const auto found = autograd::grad(y, {x, weight}, weighted),
               wanted = autograd::grad(expected, {x, weight}, weighted);
    RC_ASSERT(difference(y, expected) + difference(found[0], wanted[0]) + difference(found[1], wanted[1]) ==
              "");
  });
}

TEST(Kernels, AWeightsGradientOverALongSignalIsAccurate) {
  for (const int64_t channels : {1, 2}) {  // the second is depthwise
    const Tensor weight = ones({channels, 1, 3}).requires_grad_();
    sum(conv1d(full({1, channels, 300'002}, 0.1), weight, {}, {.groups = channels})).backward();
    EXPECT_THAT(weight.grad(), is_close(full({channels, 1, 3}, 30'000.0), Tolerance{.rtol = 2e-5}));
  }
}

TEST(Kernels, ConvolutionsHaveTheSameBitsAtAnyThreadCount) {
  const int before = get_num_threads();
  for (const ConvolutionCase& layer : real_layers()) {
    set_num_threads(1);
    const std::vector<Tensor> expected = layer.run(DType::f32);
    for (const int threads : {3, 16, 64}) {
      set_num_threads(threads);
      const std::vector<Tensor> found = layer.run(DType::f32);
      for (std::size_t i = 0; i < found.size(); ++i)
        EXPECT_EQ(difference(found[i], expected[i], exactly), "") << layer.weight << i << " on " << threads;
    }
  }
  set_num_threads(before);
}

TEST(Kernels, AWeightsGradientHasPiecesForEveryThread) {
  constexpr int64_t stem_pixels = 32768, stem_weights = 9408;  // ResNet's first layer
  for (const int64_t threads : {2, 6, 16, 48, 64}) {
    for (const int64_t ranges :
         {kernel::gradient_ranges(stem_pixels, stem_weights), kernel::gradient_ranges(128, 1 << 21)}) {
      const int64_t pieces = ranges * kernel::parts_of_each(ranges, threads);
      EXPECT_GE(9 * pieces, 8 * round_up(pieces, threads));
    }
  }
  EXPECT_EQ(kernel::gradient_ranges(stem_pixels, stem_weights), 64);
  EXPECT_EQ(kernel::gradient_ranges(128, 1 << 21), 1);
}

}  // namespace
}  // namespace gradus::test
