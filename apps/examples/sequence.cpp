// Forecasts a chaotic time series with an LSTM.

#include <iostream>

#include <gradus/apps/support/command_line.hpp>
#include <gradus/apps/support/models.hpp>
#include <gradus/apps/support/support.hpp>
#include <gradus/apps/support/training.hpp>

using namespace gradus;

/// The delay equation of Mackey and Glass (1977), sampled at integer t:
/// x' = 0.2 x(t - 17) / (1 + x(t - 17)^10) - 0.1 x
Tensor mackey_glass(int64_t length) {
  constexpr int64_t substeps = 10, delay = 17 * substeps;
  std::vector<double> x(delay + 1, 1.2);
  while (std::ssize(x) < delay + length * substeps) {
    const double past = x[x.size() - 1 - delay];
    x.push_back(x.back() + (0.2 * past / (1 + std::pow(past, 10)) - 0.1 * x.back()) / substeps);
  }
  return tensor(x, DType::f32).slice(0, delay, INT64_MAX, substeps);
}

/// Each window of a series [window, 1], and the value [1] that comes `horizon` steps after its end.
struct Windows : data::Dataset {
  Windows(const Tensor& values, int64_t steps_ahead) : series(values.unsqueeze(1)), horizon(steps_ahead) {}

  [[nodiscard]] int64_t size() const override { return series.size(0) - window - horizon + 1; }
  [[nodiscard]] data::Sample get(int64_t i) const override {
    return {series.slice(0, i, i + window), series[i + window - 1 + horizon]};
  }

  static constexpr int64_t window = 40;
  Tensor series;
  int64_t horizon;
};

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): run() catches what input can cause
  std::string spec = "adam:lr=0.01", out = "out";
  int64_t epochs = 15, horizon = 20;
  std::uint64_t seed = 0;

  const auto app = apps::make_app("Forecasts the Mackey-Glass series from its last 40 values with an LSTM.");
  app->add_option("--optimizer", spec, apps::optimizer_help);
  app->add_option("--epochs", epochs, "Passes over the data")->check(apps::between(1, 1e6));
  app->add_option("--horizon", horizon, "How far ahead to forecast")->check(apps::between(1, 300));
  app->add_option("--seed", seed, "Decides the first weights and the order of the windows");
  app->add_option("--out", out, "The folder for the plot");

  return apps::run(*app, argc, argv, [&] {
    manual_seed(seed);
    const Tensor series = mackey_glass(3500), past = series.slice(0, 0, 3000);
    const Tensor center = mean(past), deviation = stddev(past);
    const Windows future((series.slice(0, 3000) - center) / deviation, horizon);
    data::DataLoader loader(Windows((past - center) / deviation, horizon),
                            {.batch_size = 32, .shuffle = true});
    data::DataLoader test(future, {.batch_size = future.size()});

    apps::SequenceModel net(1, 32, 1);
    const auto optimizer = optim::make(spec, net.parameters());
    optim::CosineAnnealingLR schedule(*optimizer, epochs * loader.size());
    apps::fit_with_progress(net, *optimizer, loader, nn::MSELoss(),
                            {.epochs = epochs, .validation = &test, .schedule = &schedule, .clip_norm = 1});

    const NoGrad guard;
    const auto [windows, targets] = test.next();
    const Tensor truth = targets * deviation + center, forecast = net(windows) * deviation + center;
    const auto error_of = [&](const Tensor& guess) {
      return apps::rounded(sqrt(mse_loss(guess, truth)).item(), 3);
    };
    std::cout << "Held-out RMSE: " << error_of(forecast)
              << " (repeating the last value: " << error_of(windows.select(1, -1) * deviation + center)
              << "; the mean: " << error_of(center.expand(truth.shape())) << ")\n";

    apps::save_plot(
        {.title = join("The Mackey-Glass series, forecast ", horizon, " steps ahead"),
         .x = {"time in the held-out part"},
         .y = {"value"},
         .series = {{.label = "truth", .y = truth.to_vector<double>()},
                    {.label = "LSTM", .y = forecast.to_vector<double>(), .style = apps::Style::dashed}},
         .width = 900},
        out + "/sequence.svg");
    std::cout << "Wrote " << out << "/sequence.svg\n";
  });
}
