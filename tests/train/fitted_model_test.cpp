// The model that fit returns: every weight trained, in the mode that was meant, with statistics that fit it.
#include <gradus/tests/support/tensors.hpp>
#include <gradus/tests/train/small_run.hpp>

namespace gradus::test {
namespace {

TEST(FittedModel, HasTheBatchNormStatisticsOfItsFinalWeights) {
  for (const bool averaged : {false, true}) {
    SmallRun run(averaged ? "adam:lr=0.1" : "schedule-free:lr=0.1");
    const data::TensorDataset rows = small_rows(1);
    data::DataLoader loader(rows, {.batch_size = 45});
    const train::History history = train::fit(
        run.model, *run.optimizer, loader, nn::MSELoss(),
        {.epochs = 6, .validation = &run.validation, .averaged_weights = averaged ? &run.average : nullptr});

    const auto& layer = run.model.at<nn::BatchNorm1d>(1);
    const Tensor hidden = run.model[0](rows.inputs()).detach(), center = mean(hidden, 0);
    EXPECT_THAT(layer.running_mean, is_close(center));
    EXPECT_THAT(layer.running_var, is_close(sum(square(hidden - center), 0) / 44));
    EXPECT_EQ(layer.num_batches_tracked.item(), 6);
    EXPECT_EQ(layer.options.momentum, 0.1);
    EXPECT_EQ(train::evaluate(run.model, run.validation, nn::MSELoss()).loss,
              history.records.back().validation_loss);
  }
}

TEST(FittedModel, KeepsTheStatisticsOfALayerInEvalMode) {
  SmallRun run;
  run.model[1].eval();
  run.fit({.epochs = 2});
  run.fit({.epochs = 2});
  EXPECT_THAT(run.model.at<nn::BatchNorm1d>(1).running_mean, is_identical(zeros({4})));
}

TEST(FittedModel, TrainsAgainInsideAnotherAndAfterACallbackTriedIt) {
  SmallRun run;
  run.fit({.epochs = 1});
  nn::Sequential outer(std::move(run.model), nn::Linear(1, 1));
  optim::Adam adam(outer.parameters());
  const auto look = [&](train::Progress&) {
    for (const nn::NamedModule& named : outer.named_modules())
      EXPECT_TRUE(named.module->is_training()) << named.name;
    outer.eval();
  };
  for (int i = 0; i < 2; ++i)
    train::fit(outer, adam, run.loader, nn::MSELoss(), {.steps = 2, .on_step = look});
}

struct ForgetsALayer : nn::Layer<ForgetsALayer> {
  Tensor forward(const Tensor& x) { return second(first(x)); }
  void members(nn::Visitor& visit) override { visit("first", first); }
  nn::Linear first{3, 3}, second{3, 1};
};

TEST(FittedModel, HasNoWeightThatCouldNotTrain) {
  data::DataLoader loader(small_rows(1), {.batch_size = 9});
  for (const char* spec : {"adam", "lbfgs"}) {
    const auto fit = [&](nn::Module& model, const nn::Module& optimized) {
      train::fit(model, *optim::make(spec, optimized.parameters()), loader, nn::MSELoss(), {.steps = 1});
    };
    ForgetsALayer forgetful;
    EXPECT_FAILS(fit(forgetful, forgetful), "members()");
    nn::Linear model(3, 1);
    EXPECT_FAILS(fit(model, nn::Linear(3, 1)), "another model");
  }
}

TEST(ScheduleInterval, MustBeGivenForAScheduleThatCollapsesInTheFirstEpoch) {
  nn::Linear model(3, 1);
  data::DataLoader loader(small_rows(1));  // 45 steps an epoch
  const auto fit = [&](const auto& make, train::FitOptions options) {
    optim::SGD sgd(model.parameters());
    auto schedule = make(sgd);
    options.schedule = &schedule;
    options.on_step = [](train::Progress& progress) { progress.stop = true; };
    return train::fit(model, sgd, loader, nn::MSELoss(), options).steps;
  };
  const auto cosine = [](int64_t length) {
    return [=](optim::SGD& sgd) { return optim::CosineAnnealingLR(sgd, length); };
  };
  const auto stairs = [](optim::SGD& sgd) { return optim::StepLR(sgd, 5); };
  const auto warm_up = [](optim::SGD& sgd) {
    return optim::LinearLR(sgd, {.start_factor = 0, .total_iters = 9999});
  };

  EXPECT_FAILS(fit(cosine(10), {.epochs = 10}), "Interval::epoch", "Interval::step");
  EXPECT_FAILS(fit(stairs, {.epochs = 1}), "below a thousandth");
  EXPECT_EQ(fit(stairs, {.epochs = 10, .schedule_interval = train::Interval::step}), 1);
  EXPECT_EQ(fit(stairs, {.epochs = 10, .schedule_interval = train::Interval::epoch}), 1);
  EXPECT_EQ(fit(cosine(450), {.epochs = 10}), 1);
  EXPECT_EQ(fit(cosine(45), {.epochs = 1}), 1);
  EXPECT_EQ(fit(cosine(20), {.steps = 20}), 1);
  EXPECT_EQ(fit(warm_up, {.epochs = 10}), 1);
}

}  // namespace
}  // namespace gradus::test
