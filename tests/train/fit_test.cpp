#include <gradus/tests/support/files.hpp>
#include <gradus/tests/support/tensors.hpp>
#include <gradus/tests/train/small_run.hpp>

#include <csignal>

namespace gradus::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using train::Ending;

/// One weight, which each SGD step of the loss -weight raises by the rate.
struct Counter : nn::Layer<Counter> {
  Tensor weight = nn::parameter(zeros({}, DType::f64));
  [[nodiscard]] Tensor forward(const Tensor& /*x*/) const { return weight; }
  void members(nn::Visitor& visit) override { visit("weight", weight); }
};

class Fit : public testing::Test {
 protected:
  /// Validation scores the weight by `scores`.
  train::History count(train::FitOptions options, const std::vector<double>& scores = {}) {
    if (!scores.empty()) options.validation = &validation;
    const auto objective = [&](const data::Batch&) {
      return counter.is_training()
                 ? -counter.weight
                 : tensor(scores.at(static_cast<int>(counter.weight.item()) - 1), DType::f64);
    };
    return train::fit(counter, sgd, loader, objective, options);
  }

  Counter counter;
  optim::SGD sgd{counter.parameters(), {.lr = 1}};
  data::DataLoader loader{data::TensorDataset(zeros({5})), {.batch_size = 2}};
  data::DataLoader validation{data::TensorDataset(zeros({1}))};
};

TEST_F(Fit, IsTheLoopThatAUserWouldWrite) {
  SmallRun by_hand;
  for (int step = 0; step < 15; ++step) {
    const auto [inputs, targets] = by_hand.loader.next();
    by_hand.optimizer->zero_grad();
    mse_loss(by_hand.model(inputs), targets).backward();
    optim::clip_grad_value_(by_hand.model.parameters(), 0.5);
    optim::clip_grad_norm_(by_hand.model.parameters(), 0.7);
    by_hand.optimizer->step();
    by_hand.schedule.step();
    by_hand.average.update();
  }
  by_hand.average.apply();

  SmallRun run;
  const train::History history = run.fit({.epochs = 3, .clip_norm = 0.7, .clip_value = 0.5});
  // fit() also estimates BatchNorm's statistics anew for the averaged weights.
  const Parameters expected = by_hand.model.parameters();
  for (std::size_t i = 0; i < expected.size(); ++i)
    EXPECT_THAT(run.model.parameters()[i], is_identical(expected[i]));
  EXPECT_FALSE(run.model.is_training());
  const data::TensorDataset held_out = small_rows(2);
  EXPECT_NEAR(*history.records.back().validation_loss,
              mse_loss(run.model(held_out.inputs()), held_out.targets()).item(), 1e-6);
}

TEST_F(Fit, RecordsEachEpochAndTheEnd) {
  std::vector<int64_t> steps;
  const train::History history = count({.epochs = 9, .steps = 7, .on_step = [&](train::Progress& progress) {
                                          EXPECT_EQ(progress.total_steps, 7);
                                          steps.push_back(progress.step);
                                        }});
  EXPECT_THAT(steps, ElementsAre(1, 2, 3, 4, 5, 6, 7));
  EXPECT_THAT(history.column("step"), ElementsAre(3, 6, 7));
  EXPECT_THAT(history.column("epoch"), ElementsAre(1, 2, 2));
  EXPECT_THAT(history.column("loss"), ElementsAre(-0.8, -3.8, -6));  // Batches of 2, 2 and 1.
  EXPECT_EQ(history.ending, Ending::finished);
  EXPECT_FAILS(history.column("accuracy"), "no column 'accuracy'", "loss, lr");
}

TEST_F(Fit, CountsEpochsThatDropTheirLastBatch) {
  loader = data::DataLoader(data::TensorDataset(zeros({5})), {.batch_size = 2, .drop_last = true});
  int64_t total = 0;
  const auto note = [&](const train::Record&, train::Progress& progress) { total = progress.total_steps; };
  EXPECT_THAT(count({.epochs = 3, .on_record = note}).column("step"), ElementsAre(2, 4, 6));
  EXPECT_EQ(total, 6);
}

TEST_F(Fit, StopsEarlyAndRestoresTheBestWeights) {
  const train::History history =
      count({.record_every = 1, .patience = 3, .min_delta = 0.5}, {9, 5, 6, 4, 3.7, 8, 7, 0});
  EXPECT_EQ(history.ending, Ending::early_stop);
  EXPECT_EQ(history.steps, 7);
  EXPECT_EQ(history.best, 3);
  EXPECT_EQ(counter.weight.item(), 4);
}

TEST_F(Fit, KeepsTheBestWeightsOnlyIfAsked) {
  count({.steps = 3, .record_every = 1, .keep_best = true}, {2, 1, 3});
  EXPECT_EQ(counter.weight.item(), 2);
  count({.steps = 2, .record_every = 1}, {2, 1, 3, 4});
  EXPECT_EQ(counter.weight.item(), 4);
}

TEST_F(Fit, StepsSchedulesByEpochOrByMetric) {
  optim::ExponentialLR halving(sgd, 0.5);
  EXPECT_THAT(
      count({.epochs = 3, .schedule = &halving, .schedule_interval = train::Interval::epoch}).column("lr"),
      ElementsAre(1, 0.5, 0.25));

  counter.weight.detach().zero_();
  sgd.set_lr(2);
  optim::ReduceLROnPlateau plateau(sgd, {.factor = 0.5, .patience = 0});
  EXPECT_THAT(count({.steps = 3, .record_every = 1, .schedule = &plateau}, {0, 5, 0, 6, 4}).column("lr"),
              ElementsAre(2, 2, 1));
}

TEST_F(Fit, ValidationChangesNothingInTraining) {
  const auto weights = [](bool validates) {
    SmallRun run("schedule-free:lr=0.05");
    const auto noisy = [&](const data::Batch& batch) {
      return mse_loss(run.model(batch.inputs + randn_like(batch.inputs)), batch.targets);
    };
    train::fit(run.model, *run.optimizer, run.loader, noisy,
               {.epochs = 3, .validation = validates ? &run.validation : nullptr});
    return all_state(run.model);
  };
  EXPECT_THAT(weights(true), is_identical(weights(false)));
}

TEST_F(Fit, StopsWithAClearErrorWhenTheLossIsNotFinite) {
  const TemporaryFolder folder;
  SmallRun run("sgd:lr=1e6");
  try {
    run.fit({.epochs = 100, .checkpoint = folder / "run", .checkpoint_every = 1});
    FAIL();
  } catch (const train::Diverged& error) {
    EXPECT_THAT(error.what(), testing::ContainsRegex("loss is .*(inf|nan) after [0-9]+ steps.*lower rate"));
    EXPECT_EQ(error.history().ending, Ending::diverged);
  }
  SmallRun saved("sgd");
  train::load_checkpoint(folder / "run", saved.parts());
  for (const Tensor& p : saved.model.parameters()) EXPECT_TRUE(all(isfinite(p)).item());
}

TEST_F(Fit, SkipsAStepWhoseGradientIsNotFinite) {
  int calls = 0;
  const auto kinked = [&](const data::Batch&) {
    return ++calls == 2 ? sqrt(counter.weight - 1) : -counter.weight;
  };
  EXPECT_EQ(train::fit(counter, sgd, loader, kinked, {.steps = 4, .clip_norm = 10}).skipped_steps, 1);
  EXPECT_EQ(counter.weight.item(), 3);

  const auto stuck = [&](const data::Batch&) { return sqrt(counter.weight - 3); };
  EXPECT_FAILS(train::fit(counter, sgd, loader, stuck, {.steps = 99, .clip_norm = 1}),
               "gradient has not been finite");
  EXPECT_FAILS(train::fit(counter, sgd, loader, stuck, {.steps = 1}), "weights are not finite");
}

TEST_F(Fit, CtrlCEndsItWithACheckpoint) {
  const TemporaryFolder folder;
  const auto press = [](train::Progress& progress) {
    if (progress.step == 4) std::raise(SIGINT);
  };
  {
    const train::StopOnSignal guard;
    EXPECT_FAILS(train::StopOnSignal(), "another");
    const train::History history =
        count({.epochs = 5, .checkpoint = folder / "run", .metadata = {{"note", "mine"}}, .on_step = press});
    EXPECT_EQ(history.ending, Ending::interrupted);
    EXPECT_EQ(history.steps, 4);
  }
  EXPECT_FALSE(train::stop_requested());
  EXPECT_EQ(train::Checkpoint(folder / "run").extra().metadata.at("note"), "mine");
  EXPECT_EQ(count({.epochs = 5, .checkpoint = folder / "run", .resume = true}).steps, 15);
  EXPECT_EQ(counter.weight.item(), 15);
}

TEST_F(Fit, EvaluatingOnTheTrainingLoaderCostsItNoBatch) {
  count({.epochs = 1});
  const auto nothing = [](const data::Batch&) { return zeros({}); };
  train::evaluate(counter, loader, nothing);
  int batches = 0;
  for (auto at = loader.begin(); at != loader.end(); ++at, ++batches)
    train::evaluate(counter, loader, nothing);
  EXPECT_EQ(batches, 3);
}

TEST_F(Fit, ASecondFitKeepsWeightsThatWereSetInBetween) {
  optim::ScheduleFreeAdamW optimizer(counter.parameters(), {.lr = 0.1});
  optim::AveragedWeights average(counter.parameters(), {.decay = 0.5});
  const auto climb = [&](const data::Batch&) { return -counter.weight; };
  train::fit(counter, optimizer, loader, climb, {.steps = 5, .averaged_weights = &average});
  counter.weight.detach().fill_(7);
  train::fit(counter, optimizer, loader, climb, {.steps = 5, .averaged_weights = &average});
  EXPECT_GT(counter.weight.item(), 7);
  EXPECT_LT(counter.weight.item(), 7.5);
}

TEST_F(Fit, RefusesMisuseBeforeItTrains) {
  optim::SGD other({zeros({1})});
  optim::StepLR foreign(other, 1);
  EXPECT_FAILS(count({}), "set epochs, steps or patience");
  EXPECT_FAILS(count({.epochs = -1}), "epochs must be at least 0");
  EXPECT_FAILS(count({.patience = 3}), "validation loader");
  EXPECT_FAILS(count({.epochs = 1, .resume = true}), "checkpoint path");
  EXPECT_FAILS(count({.epochs = 1, .schedule = &foreign}), "another optimizer");
  EXPECT_FAILS(count({.epochs = 1, .checkpoint = "no/such/folder/run"}), "no/such/folder/run");
  EXPECT_FAILS(train::fit(counter, sgd, loader, [](const data::Batch&) { return zeros({2}); }, {.epochs = 1}),
               "mean loss", "[2]");
  EXPECT_FAILS(train::fit(counter, sgd, loader, train::Objective(), {.epochs = 1}), "empty");
  EXPECT_FAILS(train::fit(counter, other, loader, nn::MSELoss(), {.epochs = 1, .checkpoint = "run"}),
               "not the model's");
  EXPECT_EQ(counter.weight.item(), 0);
}

TEST(Evaluate, WeighsUnevenBatchesAndLeavesNoTrace) {
  nn::Sequential model(nn::Dropout(0.9), nn::Dropout(0.9));
  model.named_modules()[2].module->eval();
  const Tensor logits = tensor({{2.0, 0.0}, {0.0, 1.0}, {3.0, 0.0}}), labels = tensor({0, 1, 1});
  data::DataLoader loader(data::TensorDataset(logits, labels), {.batch_size = 2});
  loader.next();
  const data::LoaderPosition position = loader.position();

  const train::Scores scores =
      train::evaluate(model, loader, nn::CrossEntropyLoss(), {.metrics = {{"accuracy", train::accuracy}}});
  EXPECT_NEAR(scores.loss, cross_entropy(logits, labels).item(), 1e-6);
  EXPECT_THAT(scores.metrics.at("accuracy"), DoubleNear(2.0 / 3, 1e-12));
  EXPECT_TRUE(model.named_modules()[1].module->is_training());
  EXPECT_FALSE(model.named_modules()[2].module->is_training());
  EXPECT_EQ(loader.position(), position);

  const auto loss_only = [](const data::Batch&) { return zeros({}); };
  EXPECT_FAILS(train::evaluate(model, loader, loss_only, {.metrics = {{"accuracy", train::accuracy}}}),
               "Outcome(loss, outputs)");
  EXPECT_FAILS(train::accuracy(logits, labels.unsqueeze(1)), "[3, 2]", "[3, 1]");
}

}  // namespace
}  // namespace gradus::test
