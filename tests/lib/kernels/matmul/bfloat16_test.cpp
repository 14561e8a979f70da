// Products at Precision::medium, against factors that plain arithmetic has rounded. On a processor without
// AVX512-BF16 these show that the setting changes nothing; ctest also runs them with GRADUS_BFLOAT16=emulate.
#include <gradus/lib/kernels/matmul/bfloat16.hpp>
#include <gradus/lib/kernels/matmul/blas.hpp>
#include <gradus/lib/kernels/matmul/precision.hpp>
#include <gradus/tests/lib/kernels/reference.hpp>

#include <bit>
#include <cstdlib>
#include <functional>

namespace gradus::test {
namespace {

/// To 8 significant bits, ties to even, by way of no bit pattern.
float nearest_bfloat16(double x) {
  if (!std::isfinite(x)) return static_cast<float>(x);
  int exponent = 0;
  std::frexp(x, &exponent);
  const double unit = std::ldexp(1.0, std::max(exponent, -125) - 8),
               nearest = std::nearbyint(x / unit) * unit;
  return static_cast<float>(std::abs(nearest) < 0x1p128 ? nearest : std::copysign(INFINITY, x));
}

class Bfloat16 : public testing::Test {
 protected:
  void SetUp() override { set_float32_matmul_precision(Precision::medium); }
  void TearDown() override { set_float32_matmul_precision(Precision::highest); }

  static bool is_in_effect() {
    return kernel::bfloat16_support() != kernel::Bfloat16Support::none && !kernel::products_use_blas();
  }

  /// What a product sees of `x`, in f64.
  static Tensor as_factor(const Tensor& x) {
    std::vector<double> values = x.to_vector<double>();
    for (double& value : values) value = is_in_effect() ? nearest_bfloat16(value) : value;
    return tensor(values, DType::f64).reshape(x.shape());
  }

  /// The result and both gradients of a function that is linear in each argument.
  static std::string check_bilinear(const Tensor& a, const Tensor& b,
                                    const std::function<Tensor(Tensor, Tensor)>& f) {
    const Tensor x = a.detach().requires_grad_(), y = b.detach().requires_grad_(), ours = f(x, y);
    const Tensor x64 = as_factor(a).requires_grad_(), y64 = as_factor(b).requires_grad_(),
                 exact = f(x64, y64);
    const Tensor g = randn_like(ours);
    ours.backward(g);
    exact.backward(as_factor(g));
    const Tolerance tolerance = sum_tolerance(DType::f32, 2000);
    return difference(ours.to(DType::f64), exact, tolerance) +
           difference(x.grad().to(DType::f64), x64.grad(), tolerance) +
           difference(y.grad().to(DType::f64), y64.grad(), tolerance);
  }
};

TEST_F(Bfloat16, TheEmulationRunsWhenItIsAskedFor) {
  const char* wanted = std::getenv("GRADUS_BFLOAT16");
  EXPECT_EQ(kernel::bfloat16_support() == kernel::Bfloat16Support::emulated,
            wanted != nullptr && *wanted != '\0');
}

TEST_F(Bfloat16, PackingRoundsToNearestEvenInEveryLayout) {
  const std::vector<float> special{1 + 0x1p-8F,
                                   1 + 0x3p-8F,
                                   -1 - 0x1p-8F,
                                   1 + 0x1.01p-8F,
                                   -0.0F,
                                   0x1.8p-133F,
                                   0x1.fffffep127F,
                                   -INFINITY,
                                   std::bit_cast<float>(0x7FFF'FFFF),
                                   std::bit_cast<float>(0x7F80'0001)};
  check_property(100, [&] {
    const int64_t rows = between(1, 40), depth = between(1, 70), words = ceil_div(depth, 2);
    const Tensor x = any_layout(randn({rows, depth})), packed = any_layout(zeros({rows, words}));
    const auto from = kernel::matrix<float>(x.array()), to = kernel::matrix<float>(packed.array());
    for (const float value : special) *from.at(between(0, rows - 1), between(0, depth - 1)) = value;
    kernel::pack_pairs(to, from);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t k = 0; k < 2 * words; ++k) {
        const auto word = std::bit_cast<std::uint32_t>(*to.at(row, k / 2));
        const auto found = std::bit_cast<float>(k % 2 == 0 ? word << 16U : word & 0xFFFF'0000U);
        RC_ASSERT(within(found, k < depth ? nearest_bfloat16(*from.at(row, k)) : 0, exactly));
      }
    }
  });
}

TEST_F(Bfloat16, ProductsInEveryLayoutRoundTheirFactorsAndNotTheirSums) {
  check_property(40, [] {
    const auto size = [] { return between(32, between(0, 3) == 0 ? 700 : 110); };
    const int64_t rows = size(), depth = size(), cols = size();
    RC_ASSERT(check_bilinear(any_layout(randn({rows, depth})), any_layout(randn({depth, cols})),
                             [](const Tensor& a, const Tensor& b) { return matmul(a, b); }) == "");
  });
}

TEST_F(Bfloat16, ConvolutionsRoundTheirFactors) {
  manual_seed(0);
  for (const int64_t channels : {32, 37}) {  // the second has pairs that straddle two rows of a patch
    EXPECT_EQ(check_bilinear(randn({4, channels, 13, 11}), randn({35, channels, 3, 3}),
                             [](const Tensor& x, const Tensor& weight) {
                               return conv2d(x, weight, {}, {.padding = 1});
                             }),
              "");
  }
}

TEST_F(Bfloat16, TheBiasIsNotRounded) {
  manual_seed(0);
  const Tensor x = randn({40, 50}), weight = randn({33, 50}), bias = randn({33});
  EXPECT_THAT(linear(x, weight, bias, Activation::relu).to(DType::f64),
              is_close(relu(linear(as_factor(x), as_factor(weight), bias.to(DType::f64))),
                       sum_tolerance(DType::f32, 50)));
}

TEST_F(Bfloat16, AttentionAndRecurrencesStayNearF32) {
  const auto run = [](Precision precision) {
    set_float32_matmul_precision(precision);
    manual_seed(0);
    const Tensor heads = randn({2, 71, 33}).requires_grad_(),
                 w_hh = (randn({4 * 33, 33}) * 0.1).requires_grad_();
    const Tensor attended =
        scaled_dot_product_attention(heads, randn_like(heads), randn_like(heads), {.is_causal = true});
    // The input is too narrow to be rounded, so any difference comes from the recurrence.
    const Tensor states = lstm(randn({5, 6, 3}), {}, {}, {randn({4 * 33, 3}), w_hh}).output;
    for (const Tensor& y : {attended, states}) y.backward(randn_like(y));
    return std::array{attended, heads.grad(), states, w_hh.grad()};
  };
  const auto exact = run(Precision::highest), rounded = run(Precision::medium);
  for (std::size_t i = 0; i < exact.size(); ++i) {
    const double error = norm(rounded[i] - exact[i]).item() / norm(exact[i]).item();
    EXPECT_LT(error, 0x1p-7) << i;
    EXPECT_EQ(error > 1e-5, is_in_effect()) << i;
  }
}

TEST_F(Bfloat16, AKeyThatNoQuerySeesHasNoEffect) {
  const Tensor queries = randn({33, 32}), keys = cat({randn({33, 32}), full({3, 32}, NAN)}, 0);
  EXPECT_EQ(all(isfinite(scaled_dot_product_attention(queries, keys, keys, {.is_causal = true}))).item(), 1);
}

TEST_F(Bfloat16, SmallProductsF64AndTheOtherPrecisionsAreExact) {
  manual_seed(0);
  const Tensor x = randn({64, 64}), small = randn({64, 20}), wide = randn({64, 64}, DType::f64);
  EXPECT_THAT(matmul(eye(64), small), is_identical(small));
  EXPECT_THAT(matmul(eye(64, DType::f64), wide), is_identical(wide));
  for (const Precision precision : {Precision::high, Precision::highest}) {
    set_float32_matmul_precision(precision);
    EXPECT_EQ(get_float32_matmul_precision(), precision);
    EXPECT_THAT(matmul(eye(64), x), is_identical(x));
  }
}

}  // namespace
}  // namespace gradus::test
