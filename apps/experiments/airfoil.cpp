// Linear regression on the airfoil data.

#include <gradus/apps/experiments/airfoil.hpp>

#include <fmt/format.h>

#include <gradus/apps/experiments/experiment.hpp>
#include <gradus/gradus.hpp>
#include <gradus/lib/runtime/system.hpp>

namespace gradus::apps {
namespace {

Outcome run_airfoil(const AirfoilRun& run, const Conditions& conditions) {
  const Airfoil& airfoil = conditions.airfoil;
  manual_seed(conditions.seed);
  nn::Linear model(5, 1);
  const LossCurve curve = fit_airfoil(run, airfoil, model, conditions.seed);

  const double loss = curve.losses.back();
  Plot plot{.x = {"epoch"},
            .y = {"loss"},
            .series = {{run.optimizer, curve.epochs, curve.losses, Style::line, run.broadcasts ? 1 : 0}},
            .levels = {{fmt::format("optimum {:.6f}", airfoil.optimum), airfoil.optimum}}};
  if (run.broadcasts) {
    const double variance = airfoil.label_variance;
    plot.series.push_back({fmt::format("variance {:.4f}", variance),
                           {0, curve.epochs.back()},
                           {variance, variance},
                           Style::dashed,
                           3});
  }
  const double floor = run.broadcasts ? airfoil.label_variance : airfoil.optimum;
  return {
      .values = table_of({"epoch", "loss"}, {curve.epochs, curve.losses}),
      .plot = plot,
      .caption = fmt::format("{} In {} updates the loss goes from {:.4f} to {:.4f}, {:.2f}% above {}.",
                             run.lesson, curve.updates, curve.losses.front(), loss, 100 * (loss / floor - 1),
                             run.broadcasts ? "the labels' variance" : "the optimum"),
      .loss = loss,
      .updates = curve.updates,
      .seconds = curve.seconds};
}

}  // namespace

std::vector<AirfoilRun> airfoil_runs() {
  const std::vector<AirfoilRun> plain{
      {"airfoil-gd", 20, 1500, "gd:lr=0.1", "All the rows in each update make a smooth curve."},
      {"airfoil-sgd", 2, 1, "sgd:lr=0.0001",
       "Single rows at a very low rate: two epochs are too few to finish."},
      {"airfoil-minibatch", 5, 10, "minibatch:lr=0.01",
       "Batches of ten do most of the work in the first epoch."},
      {"airfoil-momentum", 10, 10, "sgd:lr=0.0001,momentum=0.9",
       "Momentum 0.9 makes this rate act as 0.001."},
      {"airfoil-momentum-fast", 10, 10, "sgd:lr=0.004,momentum=0.9",
       "The short tutorial's rate, 40 times as high, arrives at once and then jitters."},
      {"airfoil-adagrad", 10, 10, "adagrad:lr=0.01", "The rate decays before the fit is finished."},
      {"airfoil-rmsprop", 10, 10, "rmsprop:lr=0.002,alpha=0.9",
       "The steps keep their length until the fit is done."},
      {"airfoil-rmsprop-fast", 10, 10, "rmsprop:lr=0.01,alpha=0.9",
       "The short tutorial's rate, five times as high, is quicker and noisier."},
      {"airfoil-adadelta", 10, 10, "adadelta:rho=0.9", "No rate was chosen for this run."},
      {"airfoil-adam", 10, 10, "adam:lr=0.01", "Adam arrives early and then hovers."}};

  std::vector<AirfoilRun> runs;
  for (const AirfoilRun& run : plain) {
    runs.push_back(run);
    if (run.name.ends_with("-fast")) continue;
    runs.push_back({run.name + "-broadcast", run.epochs, run.batch_size, run.optimizer,
                    "The same run with the tutorial's broadcast loss, which can learn only a constant.",
                    true});
  }
  return runs;
}

LossCurve fit_airfoil(const AirfoilRun& run, const Airfoil& airfoil, nn::Linear& model,
                      std::optional<std::uint64_t> order_seed) {
  const Tensor features = airfoil.features.to(model.weight.dtype()),
               labels = airfoil.labels.to(features.dtype());
  data::DataLoader loader(
      data::TensorDataset(features, labels),
      {.batch_size = run.batch_size, .shuffle = order_seed.has_value(), .seed = order_seed});
  const auto optimizer = optim::make(run.optimizer, model.parameters());
  nn::MSELoss mse;

  LossCurve curve;
  int64_t samples = 0;
  const auto record = [&] {
    const NoGrad guard;
    const Tensor predictions = model(features);
    // The mean over all 1500 x 1500 pairs of a prediction and a label, without making the pairs.
    const Tensor loss = run.broadcasts ? mean(square(predictions - mean(labels))) + airfoil.label_variance
                                       : mse(predictions, labels);
    curve.epochs.push_back(static_cast<double>(samples) / static_cast<double>(labels.size(0)));
    curve.losses.push_back(loss.item());
  };

  record();
  double resumed = os::seconds();
  for (int epoch = 0; epoch < run.epochs; ++epoch) {
    for (const auto& [inputs, targets] : loader) {
      optimizer->zero_grad();
      const Tensor predictions = model(inputs);
      (run.broadcasts ? mean(square(predictions - targets.flatten())) : mse(predictions, targets)).backward();
      optimizer->step();
      ++curve.updates;
      samples += run.batch_size;
      if (samples % 100 != 0) continue;
      curve.seconds += os::seconds() - resumed;
      record();
      resumed = os::seconds();
    }
  }
  return curve;
}

std::vector<Experiment> airfoil_experiments() {
  std::vector<Experiment> experiments;
  for (const AirfoilRun& run : airfoil_runs()) {
    experiments.push_back({run.name, join(run.optimizer, ", epochs ", run.epochs, ", batch ", run.batch_size),
                           [run](const Conditions& conditions) { return run_airfoil(run, conditions); }});
  }
  return experiments;
}

}  // namespace gradus::apps
