// A new op, a new layer and a new optimizer: checked, then put to work on two spirals.

#include <iostream>
#include <numbers>

#include <gradus/apps/support/command_line.hpp>
#include <gradus/apps/support/support.hpp>
#include <gradus/apps/support/training.hpp>
#include <gradus/xtensor.hpp>

using namespace gradus;

/// The op: its arithmetic in xtensor, and its gradient in differentiable ops, which gives it every order.
Tensor softsign(const Tensor& x) {
  const Tensor y = map_xt([](const auto& a) { return a / (1 + xt::abs(a)); }, x);
  return autograd::record("softsign", y, {x}, autograd::save(x),
                          [](const autograd::Context& c) { return c.grad() / square(1 + abs(c.saved(0))); });
}

/// The layer: a residual branch with a gain that is learnt.
struct Residual : nn::Layer<Residual> {
  explicit Residual(int64_t width)
      : up(width, 2 * width), down(2 * width, width), gain(nn::parameter(ones({width}))) {}

  Tensor forward(const Tensor& x) const { return x + gain * down(softsign(up(x))); }
  void members(nn::Visitor& visit) override {
    visit("up", up);
    visit("down", down);
    visit("gain", gain);
  }

  nn::Linear up, down;
  Tensor gain;
};

struct SignumOptions {
  double lr = 0.01, beta = 0.9;
  void members(optim::Visitor& visit) {
    visit("lr", lr, optim::non_negative);
    visit("beta", beta, optim::fraction);
  }
};

/// The optimizer: it steps by the sign of the gradient's moving average (Bernstein et al. 2018).
struct Signum : optim::Algorithm<SignumOptions> {
  using Algorithm::Algorithm;
  [[nodiscard]] optim::Layout layout(const Tensor&, const Options&) const override { return {"average"}; }
  void update(const Tensor& parameter, const Tensor& grad, optim::State& state,
              const Options& options) override {
    state["average"].mul_(options.beta).add_(grad, 1 - options.beta);
    parameter -= options.lr * sign(state["average"]);
  }
};

/// Points [count, 2] on two arms that wind round each other, and the arm [count] of each.
data::TensorDataset spirals(int64_t count) {
  const Tensor arm = randint(2, {count}), radius = 0.3 + 2.7 * rand({count}),
               angle = std::numbers::pi * (radius + arm);
  return {stack({radius * cos(angle), radius * sin(angle)}, 1) + 0.08 * randn({count, 2}), arm};
}

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): run() catches what input can cause
  std::string spec = "signum", out = "out";
  int64_t steps = 2000;
  std::uint64_t seed = 0;

  const auto app = apps::make_app(
      "Defines an op, a layer and an optimizer, checks them, and tells two spirals apart with them.");
  app->add_option("--optimizer", spec, apps::optimizer_help);
  app->add_option("--steps", steps, "Updates")->check(apps::at_least(1));
  app->add_option("--seed", seed, "Decides the points and the first weights");
  app->add_option("--out", out, "The folder for the plot");

  return apps::run(*app, argc, argv, [&] {
    manual_seed(seed);
    autograd::gradcheck(softsign, {randn({3, 4}, DType::f64).requires_grad_()}, {.order = 2});
    std::cout << "softsign passes gradcheck at first and second order\n";

    nn::Sequential net(nn::Linear(2, 16), Residual(16), Residual(16), nn::Linear(16, 2));
    nn::check(net, randn({5, 2}));
    std::cout << net << '\n';

    optim::add_to_catalogue<Signum>("signum");
    const auto optimizer = optim::make(spec, net.parameters());
    optim::CosineAnnealingLR schedule(*optimizer, steps);
    const data::TensorDataset unseen = spirals(600);
    data::DataLoader loader(spirals(2000), {.batch_size = 64, .shuffle = true}),
        test(unseen, {.batch_size = 600});
    const train::History history = apps::fit_with_progress(net, *optimizer, loader, nn::CrossEntropyLoss(),
                                                           {.steps = steps,
                                                            .validation = &test,
                                                            .metrics = {{"accuracy", train::accuracy}},
                                                            .record_every = ceil_div(steps, 5),
                                                            .schedule = &schedule});
    std::cout << "Held-out accuracy: " << apps::rounded(100 * history.column("accuracy").back()) << "%\n";

    apps::Plot plot{.title = "Held-out points, by the arm that the network gives them",
                    .x = {"x"},
                    .y = {"y"},
                    .height = 600};
    const Tensor guesses = argmax(net(unseen.inputs()), 1);
    for (const int arm : {0, 1}) {
      const Tensor points = where((guesses == arm).unsqueeze(1), unseen.inputs(), NAN);
      plot.series.push_back({join("arm ", arm), points.select(1, 0).to_vector<double>(),
                             points.select(1, 1).to_vector<double>(), apps::Style::points});
    }
    apps::save_plot(plot, out + "/custom_layer.svg");
    std::cout << "Wrote " << out << "/custom_layer.svg\n";
  });
}
