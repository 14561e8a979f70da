// A physics-informed network: it learns the solution of a differential equation from the equation alone.

#include <iostream>

#include <gradus/apps/support/command_line.hpp>
#include <gradus/apps/support/models.hpp>
#include <gradus/apps/support/support.hpp>
#include <gradus/apps/support/training.hpp>

using namespace gradus;

// A damped spring, let go at u = 1: u'' + 2 damping u' + frequency^2 u = 0.
constexpr double damping = 0.4, frequency = 3, duration = 4;

Tensor exact_solution(const Tensor& t) {
  const double w = std::sqrt(frequency * frequency - damping * damping);
  return exp(-damping * t) * (cos(w * t) + damping / w * sin(w * t));
}

/// Whatever the network gives, u(0) = 1 and u'(0) = 0.
Tensor solution(const nn::Sequential& net, const Tensor& t) {
  return 1 + square(tanh(2 * t)) * (net(t - duration / 2) - 1);
}

/// Each u depends on its own t alone, so the gradient of their sum holds all their derivatives.
Tensor derivative(const Tensor& u, const Tensor& t) {
  return autograd::grad(sum(u), {t}, {.create_graph = true})[0];
}

Tensor residual(const nn::Sequential& net, const Tensor& times) {
  const Tensor t = times.detach().requires_grad_();
  const Tensor u = solution(net, t), velocity = derivative(u, t);
  return derivative(velocity, t) + 2 * damping * velocity + frequency * frequency * u;
}

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): run() catches what input can cause
  std::string spec = "adam:lr=0.01", out = "out";
  int64_t steps = 3000;
  std::uint64_t seed = 0;

  const auto app =
      apps::make_app("Solves the equation of a damped spring by training a network on its second derivative.",
                     "pinn --optimizer soap\npinn --optimizer lbfgs --steps 100");
  app->add_option("--optimizer", spec, apps::optimizer_help);
  app->add_option("--steps", steps, "Updates")->check(apps::at_least(1));
  app->add_option("--seed", seed, "Decides the first weights");
  app->add_option("--out", out, "The folder for the plot");

  return apps::run(*app, argc, argv, [&] {
    manual_seed(seed);
    nn::Sequential net = apps::mlp<nn::Tanh>({1, 32, 32, 1});
    net.to(DType::f64);
    const auto optimizer = optim::make(spec, net.parameters());
    optim::CosineAnnealingLR schedule(*optimizer, steps);

    // The equation needs no targets: its residual should be zero at each of these times.
    const Tensor times = linspace(0, duration, 64, DType::f64).unsqueeze(1);
    data::DataLoader loader(data::TensorDataset(times), {.batch_size = times.size(0)});
    const auto objective = [&](const data::Batch& batch) {
      return mean(square(residual(net, batch.inputs)));
    };
    apps::fit_with_progress(net, *optimizer, loader, objective,
                            {.steps = steps, .record_every = ceil_div(steps, 10), .schedule = &schedule});

    const Tensor t = linspace(0, duration, 401, DType::f64).unsqueeze(1), u = solution(net, t),
                 exact = exact_solution(t);
    std::cout << "Largest error against the exact solution: " << apps::rounded(max(abs(u - exact)).item(), 2)
              << '\n';
    apps::save_plot(
        {.title = "A damped spring, learnt from its equation",
         .x = {"t"},
         .y = {"u"},
         .series = {{"exact", t.to_vector<double>(), exact.to_vector<double>()},
                    {"network", t.to_vector<double>(), u.to_vector<double>(), apps::Style::dashed}}},
        out + "/pinn.svg");
    std::cout << "Wrote " << out << "/pinn.svg\n";
  });
}
