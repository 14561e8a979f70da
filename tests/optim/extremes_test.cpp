// Huge, tiny and constant gradients. f64 holds the squares of all f32 numbers, so it is the reference for
// f32.

#include <gradus/gradus.hpp>
#include <gradus/tests/support/tensors.hpp>

#include <functional>

namespace gradus::test {
namespace {

/// Weights that start at zero, after steps with `scale(step)` times a random gradient.
Tensor after_scaled_gradients(const std::string& spec, DType dtype, const std::function<double(int)>& scale,
                              int steps = 30) {
  Generator random(0);
  const Tensor w = zeros({6, 6}, dtype).requires_grad_();
  const auto optimizer = optim::make(spec, {w});
  for (int step = 0; step < steps; ++step) {
    w.set_grad((randn({6, 6}, random, DType::f64) * scale(step)).to(dtype));
    optimizer->step();
    if (step == steps / 2) optimizer->load_state_dict(optimizer->state_dict());
  }
  return w.detach().to(DType::f64);
}

double relative_error(const Tensor& actual, const Tensor& expected) {
  return norm((actual - expected) / max(abs(expected))).item() / norm(expected / max(abs(expected))).item();
}

class Extremes : public testing::TestWithParam<std::string> {
 protected:
  static std::string with_eps(double eps) { return join(GetParam(), ",eps=", eps); }
};

INSTANTIATE_TEST_SUITE_P(Adaptive, Extremes,
                         testing::Values("adam:lr=0.01", "adam:eps_inside_root=true", "adamw:lr=0.01",
                                         "amsgrad:beta2=0.5", "nadam:lr=0.01", "radam:lr=0.01",
                                         "adagrad:lr=0.01", "adadelta:lr=1", "rmsprop:lr=0.01",
                                         "rmsprop:centered=true,momentum=0.5", "schedule-free:lr=0.01",
                                         "muon:lr=0.01", "soap:lr=0.01"));

TEST_P(Extremes, HugeGradientsInF32MoveTheWeightsAsInF64) {
  for (const double size : {1e19, 1e21, 1e30, 1e37}) {
    const auto scale = [=](int) { return size; };
    EXPECT_LT(relative_error(after_scaled_gradients(GetParam(), DType::f32, scale),
                             after_scaled_gradients(GetParam(), DType::f64, scale)),
              1e-3)
        << size;
  }
}

TEST_P(Extremes, ASpikeInF32IsForgottenAsInF64) {
  for (const double size : {1e20, 1e25, 1e37}) {
    const auto scale = [=](int step) { return step == 7 ? size : 1; };
    EXPECT_LT(relative_error(after_scaled_gradients(GetParam(), DType::f32, scale),
                             after_scaled_gradients(GetParam(), DType::f64, scale)),
              1e-3)
        << size;
  }
}

TEST_P(Extremes, TinyGradientsWithATinyEpsMoveTheWeightsAsInF64) {
  for (const double size : {1e-16, 1e-22, 1e-28}) {
    const auto scale = [=](int) { return size; };
    EXPECT_LT(relative_error(after_scaled_gradients(with_eps(1e-32), DType::f32, scale),
                             after_scaled_gradients(with_eps(1e-32), DType::f64, scale)),
              1e-3)
        << size;
  }
}

TEST_P(Extremes, AZeroGradientWithATinyEpsMovesNothing) {
  EXPECT_THAT(after_scaled_gradients(with_eps(1e-60), DType::f32, [](int) { return 0; }),
              is_identical(zeros({6, 6}, DType::f64)));
}

TEST(ExtremesInF64, TheGradientsScaleDoesNotMatter) {
  for (const std::string name :
       {"adam", "amsgrad", "nadam", "adagrad", "rmsprop", "schedule-free", "muon", "soap"}) {
    const auto moved = [&](double size) {
      return after_scaled_gradients(name + ":eps=1e-250", DType::f64, [=](int) { return size; });
    };
    for (const double size : {1e-200, 1e200})
      EXPECT_LT(relative_error(moved(size), moved(1)), 1e-9) << name << ' ' << size;
  }
}

TEST(Spike, AWeightMovesAgainOnceTheAverageHasForgottenIt) {
  const Tensor w = zeros({1}).requires_grad_();
  optim::Adam adam({w}, {.lr = 1, .beta1 = 0.5, .beta2 = 0.5});
  double before = 0;
  for (int step = 0; step < 300; ++step) {
    before = w.item();
    w.set_grad(full({1}, step == 0 ? 3e38 : 1.0, DType::f32));
    adam.step();
  }
  EXPECT_NEAR(before - w.item(), 1, 1e-4);
  EXPECT_THAT(adam.state(w)["exp_avg_sq"], has_values({1}));
}

TEST(Spike, InOneElementDoesNotThrowSOAPsWeightsAway) {
  for (const bool uniform : {false, true}) {
    Generator random(0);
    const Tensor w = zeros({4, 4}).requires_grad_();
    optim::SOAP soap({w});
    for (int step = 0; step < 40; ++step) {
      w.set_grad(uniform ? full({4, 4}, step == 3 ? 1e25 : 1.0, DType::f32) : eye(4) * randn({4}, random));
      if (step == 3) w.grad()[2][1].fill_(1e25);
      soap.step();
    }
    EXPECT_LT(max(abs(w)).item(), 1) << uniform;
  }
}

TEST(SteadyGradient, CenteredRMSpropKeepsItsVariance) {
  const Tensor w = zeros({1}).requires_grad_();
  optim::RMSprop rmsprop({w}, {.lr = 0, .alpha = 0.5, .centered = true});
  for (int step = 0; step < 100; ++step) {
    w.set_grad(full({1}, step % 2 == 0 ? 10001 : 9999, DType::f32));
    rmsprop.step();
  }
  // The mean swings by 1/3, so the variance about it is 1 - 1/9.
  EXPECT_THAT(rmsprop.state(w)["grad_var"], has_values({8.0 / 9}, Tolerance{.rtol = 1e-3}));
}

TEST(SteadyWeights, AreTheirOwnAverage) {
  Generator random(0);
  const Tensor w = randn({20}, random), before = w.clone();
  optim::AveragedWeights average({w});
  for (int step = 0; step < 2000; ++step) average.update();
  average.apply();
  EXPECT_THAT(w, is_identical(before));
}

TEST(ClipExtremes, TheNormAndTheClippedGradientAreRight) {
  for (const auto& [dtype, size] : {std::pair{DType::f32, 1e30},
                                    {DType::f32, 8e37},
                                    {DType::f32, 1e-30},
                                    {DType::f32, 1e-21},
                                    {DType::f64, 1e200},
                                    {DType::f64, 1e-200}}) {
    for (const double p : {1.0, 2.0, 20.0}) {
      const Tensor a = zeros({1}, dtype).requires_grad_(), b = zeros({1}, dtype).requires_grad_();
      a.set_grad(full({1}, 3 * size, dtype));
      b.set_grad(full({1}, -4 * size, dtype));
      const double length = std::pow(std::pow(3, p) + std::pow(4, p), 1 / p), limit = std::min(size, 1e-3);
      EXPECT_NEAR(optim::clip_grad_norm_({a, b}, limit, p) / size, length, 1e-5) << size << ' ' << p;
      EXPECT_NEAR(a.grad().item() / limit, 3 / length, 1e-5) << size << ' ' << p;
    }
  }
}

TEST(LBFGSExtremes, SolvesAHugeAndATinyLoss) {
  for (const auto& [dtype, size] : {std::pair{DType::f32, 1e25}, {DType::f64, 1e200}, {DType::f64, 1e-12}}) {
    const Tensor x = zeros({2}, dtype).requires_grad_(), weights = tensor({1.0, 1000.0}, dtype) * size;
    optim::LBFGS({x}, {.max_iter = 50, .tolerance_grad = 0, .tolerance_change = 0}).step([&] {
      return sum(weights * square(x - 2));
    });
    EXPECT_THAT(x, has_values({2, 2}, Tolerance{.atol = 1e-4})) << size;
  }
}

}  // namespace
}  // namespace gradus::test
