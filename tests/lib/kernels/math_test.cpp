// The vectorized functions against <cmath> in long double.

#include <gradus/tests/support/tensors.hpp>

#include <limits>

namespace gradus::test {
namespace {

using Wide = long double;

struct Function {
  const char* name;
  Tensor (*ours)(const Tensor&);
  Wide (*reference)(Wide);
  double ulps;            ///< The largest error allowed, in units of epsilon times the result,
  double floor_size = 0;  ///< or times this, for functions whose small results need no relative accuracy.
};

Wide logistic(Wide x) { return 1 / (1 + std::exp(-x)); }

// clang-format off
const std::vector<Function> functions = {
    {"exp", exp, [](Wide x) { return std::exp(x); }, 2},
    {"expm1", expm1, [](Wide x) { return std::expm1(x); }, 3},
    {"log", log, [](Wide x) { return std::log(x); }, 3},
    {"log1p", log1p, [](Wide x) { return std::log1p(x); }, 4},
    {"sqrt", sqrt, [](Wide x) { return std::sqrt(x); }, 1},
    {"rsqrt", rsqrt, [](Wide x) { return 1 / std::sqrt(x); }, 2},
    {"sin", sin, [](Wide x) { return std::sin(x); }, 3, 1e-3},
    {"cos", cos, [](Wide x) { return std::cos(x); }, 3, 1e-3},
    {"erf", erf, [](Wide x) { return std::erf(x); }, 3},
    {"tanh", tanh, [](Wide x) { return std::tanh(x); }, 4},
    {"sigmoid", sigmoid, logistic, 3},
    {"silu", silu, [](Wide x) { return x * logistic(x); }, 4, 1e-25},
    {"gelu", gelu, [](Wide x) { return x * std::erfc(-x / std::sqrt(Wide{2})) / 2; }, 5, 0.1},
    {"elu", [](const Tensor& x) { return elu(x); }, [](Wide x) { return x > 0 ? x : std::expm1(x); }, 3},
    {"softplus", [](const Tensor& x) { return softplus(x); }, [](Wide x) { return x > 20 ? x : std::log1p(std::exp(x)); }, 4},
    {"power 3/8", [](const Tensor& x) { return pow(x, 0.375); }, [](Wide x) { return std::pow(x, Wide{0.375}); }, 3},
    {"1.5 to the x", [](const Tensor& x) { return pow(1.5, x); }, [](Wide x) { return std::pow(Wide{1.5}, x); }, 3},
    {"power -7", [](const Tensor& x) { return pow(x, -7); }, [](Wide x) { return std::pow(x, -7); }, 3},
    {"x to the x", [](const Tensor& x) { return pow(x, x); }, [](Wide x) { return std::pow(x, x); }, 3},
    {"floor", floor, [](Wide x) { return std::floor(x); }, 0},
    {"ceil", ceil, [](Wide x) { return std::ceil(x); }, 0},
    {"round", round, [](Wide x) { return std::nearbyint(x); }, 0},
    {"abs", abs, [](Wide x) { return std::abs(x); }, 0},
};
// clang-format on

/// Special values, a fine grid around zero, and every magnitude.
template <class T>
std::vector<T> arguments() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values = {0,
                           0.5,
                           1,
                           2.5,
                           1e10,
                           Limits::denorm_min(),
                           Limits::min(),
                           Limits::max(),
                           Limits::infinity(),
                           Limits::quiet_NaN(),
                           std::log(Limits::max()),
                           -std::log(Limits::min())};
  Generator generator(0);
  for (int i = 0; i < 3000; ++i) {
    values.push_back(generator.uniform() * (i % 3 == 0 ? 1000 : i % 3 == 1 ? 20 : 2));
    const auto exponent = generator.below(Limits::max_exponent - Limits::min_exponent) + Limits::min_exponent;
    if (i % 2 == 0) values.push_back(std::ldexp(generator.uniform(), static_cast<int>(exponent)));
  }
  for (std::size_t i = 0, count = values.size(); i < count; ++i) values.push_back(-values[i]);
  return values;
}

template <class T>
void check_accuracy() {
  using Limits = std::numeric_limits<T>;
  const std::vector<T> x = arguments<T>();
  for (const Function& f : functions) {
    const std::vector<T> y = f.ours(tensor(x)).template to_vector<T>();
    double worst = 0, worst_at = 0;
    for (std::size_t i = 0; i < x.size(); ++i) {
      const Wide exact = f.reference(x[i]);
      // Results near the denormals may be flushed to zero.
      const Wide unit =
          Limits::epsilon() * std::max<Wide>(std::abs(exact), f.floor_size) + 4 * Wide{Limits::min()};
      const double error = std::isfinite(static_cast<T>(exact)) && std::isfinite(y[i])
                               ? std::abs(y[i] - exact) / unit
                           : within(y[i], static_cast<T>(exact), exactly) ? 0
                                                                          : INFINITY;
      if (error > worst) std::tie(worst, worst_at) = std::pair(error, x[i]);
    }
    EXPECT_LE(worst, f.ulps) << f.name << " at " << to_string(worst_at);
  }
}

TEST(Math, IsAccurateInFloat) { check_accuracy<float>(); }
TEST(Math, IsAccurateInDouble) { check_accuracy<double>(); }

TEST(Math, GivesTheSameBitsAtEveryPlaceInARow) {
  manual_seed(0);
  const Tensor x = randn({67}) * 3;
  x[40].fill_(1e30);
  for (const Function& f : functions) {
    const Tensor whole = f.ours(x);
    for (int64_t start = 1; start < 67; start += 3) {
      ASSERT_THAT(f.ours(x.slice(0, start)), is_identical(whole.slice(0, start))) << f.name;
    }
  }
}

TEST(Math, PowerFollowsCmathOnSpecialValues) {
  const std::vector<double> values = {0, -0.0, 0.5,  -0.5,  1,        -1,        2,  -2,
                                      3, -3,   1e30, -1e30, INFINITY, -INFINITY, NAN};
  for (const DType type : {DType::f32, DType::f64}) {
    std::vector<double> expected;
    for (const double base : values) {
      for (const double exponent : values) expected.push_back(std::pow(base, exponent));
    }
    const Tensor x = tensor(values, type);
    EXPECT_THAT(pow(x.unsqueeze(1), x).flatten(), is_close(tensor(expected, type)));
  }
}

}  // namespace
}  // namespace gradus::test
