// Statistics, norms and normalizations of constant, huge and tiny data, against closed forms and against the
// same data at an ordinary scale.

#include <gradus/data/standardize.hpp>
#include <gradus/nn/init.hpp>
#include <gradus/tests/support/tensors.hpp>

#include <functional>
#include <limits>

namespace gradus::test {
namespace {

using Statistic = std::function<Tensor(const Tensor&)>;

class ExtremeStatistics : public testing::TestWithParam<DType> {
 protected:
  static bool single() { return GetParam() == DType::f32; }
  static Tensor values(const std::vector<double>& list) { return tensor(list, GetParam()); }
  static Tolerance relative() { return {.rtol = single() ? 1e-5 : 1e-13}; }
  static double largest() {
    return single() ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
  }
  /// Powers of two whose squares are out of range.
  static std::vector<double> scales() {
    return single() ? std::vector{0x1p100, 0x1p-100} : std::vector{0x1p700, 0x1p-700};
  }

  /// The gradient of a weighted sum of f(x).
  static Tensor gradient(const Statistic& f, const Tensor& at, bool create_graph) {
    const Tensor x = at.detach().requires_grad_(), y = f(x);
    const Tensor weights = cos(arange(y.numel(), y.dtype())).reshape(y.shape());
    return autograd::grad(sum(y * weights), {x}, {.create_graph = create_graph})[0];
  }

  /// Multiples of 1/8 in a matrix, in three layouts.
  static std::vector<Tensor> samples() {
    manual_seed(0);
    const auto draw = [](const Shape& shape) { return randint(-40, 40, shape, GetParam()) / 8; };
    return {draw({6, 21}), draw({21, 6}).transpose(0, 1), draw({6, 42}).slice(1, 0, 42, 2)};
  }

  static Tensor train_batch_norm(const Tensor& x, double eps) {
    return batch_norm(x, {}, {}, {}, {}, {.training = true, .eps = eps});
  }
};

TEST_P(ExtremeStatistics, ScaleWithTheirInput) {
  const std::vector<std::pair<Statistic, int>> cases = {
      // and the degree of homogeneity
      {[](const Tensor& x) { return stddev(x, 1); }, 1},
      {[](const Tensor& x) { return stddev(x); }, 1},
      {[](const Tensor& x) { return norm(x, 2, 0); }, 1},
      {[](const Tensor& x) { return norm(x, 3, 1); }, 1},
      {[](const Tensor& x) { return norm(x, 40); }, 1},
      {[](const Tensor& x) { return layer_norm(x, {21}, {}, {}, 0); }, 0},
      {[](const Tensor& x) { return rms_norm(x, {21}, {}, 0); }, 0},
      {[](const Tensor& x) { return train_batch_norm(x, 0); }, 0}};
  for (const auto& [f, degree] : cases) {
    for (const Tensor& x : samples()) {
      for (const double scale : scales()) {
        const double factor = std::pow(scale, degree);
        EXPECT_THAT(f(x * scale) / factor, is_close(f(x)));
        for (const bool create_graph : {false, true})
          EXPECT_THAT(gradient(f, x * scale, create_graph) * (scale / factor),
                      is_close(gradient(f, x, false)));
      }
    }
  }
}

TEST_P(ExtremeStatistics, IgnoreAHugeOffset) {
  const std::vector<Statistic> cases = {[](const Tensor& x) { return var(x, 0); },
                                        [](const Tensor& x) { return stddev(x, 1); },
                                        [](const Tensor& x) { return layer_norm(x, {21}); },
                                        [](const Tensor& x) { return train_batch_norm(x, 1e-5); }};
  const double offset = single() ? 0x1p20 : 0x1p49;  // where eighths are the last bit
  for (const Statistic& f : cases) {
    for (const Tensor& x : samples()) {
      EXPECT_THAT(f(x + offset), is_close(f(x)));
      for (const bool create_graph : {false, true})
        EXPECT_THAT(gradient(f, x + offset, create_graph), is_close(gradient(f, x, false)));
    }
  }
}

TEST_P(ExtremeStatistics, HaveTheSameSecondDerivativesBesideAnExtremeRow) {
  const std::vector<Statistic> cases = {
      [](const Tensor& x) { return var(x, 1); }, [](const Tensor& x) { return stddev(x, 1); },
      [](const Tensor& x) { return norm(x, 2, 1); }, [](const Tensor& x) { return norm(x, 3, 1); }};
  const auto second = [](const Statistic& f) {
    const auto first = [&](const Tensor& x) {
      return autograd::grad(sum(f(x)), {x}, {.create_graph = true})[0];
    };
    return gradient(first, samples()[0], false);
  };
  for (const Statistic& f : cases) {
    // Zeros are set apart, and tiny numbers send the op down its rescaled path.
    for (const double scale : {0.0, scales()[1]}) {
      const Tensor row = samples()[0].slice(0, 0, 1) * scale;
      EXPECT_THAT(second([&](const Tensor& x) { return f(cat({x, row})); }), is_close(second(f)));
    }
  }
}

TEST_P(ExtremeStatistics, FindNoDeviationInConstantData) {
  for (const double value : {0.1, 1.81, -12345.678, 1e10, largest()}) {
    const Tensor x = full({300, 7}, value, GetParam());
    EXPECT_THAT(var(x), has_values({0}, exactly));
    EXPECT_THAT(stddev(x, 0), is_identical(zeros({7}, GetParam())));
    EXPECT_THAT(gradient([](const Tensor& z) { return stddev(z, 1); }, x, false),
                is_identical(zeros_like(x)));
    const Statistic layer = [](const Tensor& z) { return layer_norm(z, {7}); };
    EXPECT_THAT(layer(x), is_identical(zeros_like(x)));
    EXPECT_THAT(gradient(layer, x, false), is_close(gradient(layer, zeros_like(x), false),
                                                    Tolerance{relative().rtol, 300 * relative().rtol}));

    const Tensor running_mean = zeros({7}, GetParam()), running_var = ones({7}, GetParam());
    EXPECT_THAT(batch_norm(x, running_mean, running_var, {}, {}, {.training = true, .momentum = 1}),
                is_identical(zeros_like(x)));
    EXPECT_THAT(running_mean, is_identical(x[0]));
    EXPECT_THAT(running_var, is_identical(zeros_like(running_var)));
  }
}

TEST_P(ExtremeStatistics, ReachTheLargestNumbers) {
  const double big = 0.75 * largest(), root = std::sqrt(big);
  EXPECT_THAT(mean(values({big, big, big, -big})), has_values({big / 2}, relative()));
  EXPECT_THAT(mean(values({big, big, -INFINITY})), has_values({-INFINITY}));
  EXPECT_THAT(stddev(values({big, -big, -big, -big})), has_values({big}, relative()));
  EXPECT_THAT(var(values({root, -root}), {}, {.correction = 0}), has_values({big}, relative()));
  EXPECT_THAT(gradient([](const Tensor& x) { return var(x); }, values({big / 4, -big / 4}), false),
              has_values({big / 2, -big / 2}, relative()));
  EXPECT_THAT(layer_norm(values({big, -big}), {2}), has_values({1, -1}));
  EXPECT_THAT(mse_loss(values({2 * root, 0, 0, 0}), values({0, 0, 0, 0})), has_values({big}, relative()));
  EXPECT_THAT(huber_loss(values({big, big}), values({0, 0})), has_values({big}, relative()));
  EXPECT_THAT(linspace(-big, big, 5, GetParam()), has_values({-big, -big / 2, 0, big / 2, big}, relative()));
  EXPECT_THAT(linspace(-big, big, 2, GetParam()), has_values({-big, big}, relative()));
}

TEST_P(ExtremeStatistics, NormTakesAnyPositiveP) {
  const Statistic huge_p = [](const Tensor& x) { return norm(x, 1e200); };
  EXPECT_THAT(huge_p(values({3, -3, 2})), has_values({3}));
  EXPECT_THAT(gradient(huge_p, values({3, -3, 2}), false), has_values({0.5, -0.5, 0}));
  EXPECT_THAT(norm(values({0, -7}), 1e-30), has_values({7}));
  EXPECT_THAT(norm(values({4, 9}), 0.5), has_values({25}));
  EXPECT_THAT(gradient([](const Tensor& x) { return norm(x); }, values({0, 0}), true), has_values({0, 0}));
}

TEST_P(ExtremeStatistics, LogsumexpKeepsItsSmallPart) {
  for (const bool create_graph : {false, true}) {
    EXPECT_THAT(gradient([](const Tensor& x) { return logsumexp(x); }, values({1e30, 1e30, 0}), create_graph),
                has_values({0.5, 0.5, 0}));
  }
  EXPECT_THAT(logsumexp(values({0, -50})), has_values({std::exp(-50)}, relative()));
}

TEST_P(ExtremeStatistics, StandardizerTakesAnyScale) {
  const Tensor x = samples()[0];
  for (const double scale : scales())
    EXPECT_THAT(data::standardize(x * scale), is_close(data::standardize(x)));
}

TEST_P(ExtremeStatistics, UniformStaysInsideItsBounds) {
  manual_seed(0);
  const double low = single() ? 0x1p22 : 0x1p51;  // where halves are the last bit
  const Tensor x = nn::init::uniform_(empty({1000}, GetParam()), low, low + 2);
  EXPECT_EQ(min(x).item(), low);
  EXPECT_EQ(max(x).item(), low + 1.5);
  EXPECT_THAT(nn::init::uniform_(empty({2}, GetParam()), 0.7, 0.7), is_identical(values({0.7, 0.7})));
  EXPECT_LT(std::abs(mean(nn::init::uniform_(x, -3e38, 3e38)).item()), 3e37);
}

INSTANTIATE_TEST_SUITE_P(Reals, ExtremeStatistics, testing::Values(DType::f32, DType::f64),
                         [](const auto& each) { return std::string(to_string(each.param)); });

}  // namespace
}  // namespace gradus::test
