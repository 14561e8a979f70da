// A resumed run equals the unbroken one whatever was changed on the way, and refuses other data.
#include <gradus/tests/support/files.hpp>
#include <gradus/tests/support/tensors.hpp>
#include <gradus/tests/train/small_run.hpp>

namespace gradus::test {
namespace {

class Resumed : public testing::Test {
 protected:
  /// `run(steps, checkpoint)` gives the same model and history with a break after any number of steps.
  void expect_unbroken(const std::function<Tensor(int64_t, const std::string&)>& run) {
    const Tensor expected = run(18, folder / "unbroken");
    for (const int64_t pause : {3, 5, 7, 12}) {
      const std::string file = folder / join(pause);
      const Tensor paused = run(pause, file);
      EXPECT_THAT(run(pause, file), is_identical(paused)) << pause;
      EXPECT_THAT(run(18, file), is_identical(expected)) << pause;
    }
  }
  static Tensor outcome(const nn::Module& model, const train::History& history) {
    return cat({all_state(model), tensor(history.column("loss")), tensor(history.column("lr"))});
  }

  TemporaryFolder folder;
  std::string path = folder / "run";
};

TEST_F(Resumed, RunsKeepWhatCallbacksChanged) {
  expect_unbroken([](int64_t steps, const std::string& file) {
    SmallRun run;
    run.model[0].requires_grad_(false);
    run.model[3].eval();
    const auto change = [&](train::Progress& progress) {
      if (progress.step == 2) run.model[0].requires_grad_(true);
      if (progress.step == 2) run.model.at<nn::BatchNorm1d>(1).options.momentum = 0.5;
      if (progress.step == 4) run.model[3].train();
      if (progress.step == 4) run.optimizer->configure("lr=0.003,beta1=0.5");
      if (progress.step == 6) run.model.at<nn::Dropout>(3).p = 0.4;
      if (progress.step == 11) run.model[1].eval();
      if (progress.step == 11) run.model[4].requires_grad_(false);
    };
    const train::History history =
        run.fit({.steps = steps, .checkpoint = file, .resume = true, .on_step = change});
    return outcome(run.model, history);
  });
}

TEST_F(Resumed, RunsKeepTheGroupsThatCallbacksAdded) {
  expect_unbroken([](int64_t steps, const std::string& file) {
    SmallRun run;
    optim::Adam adam(run.model[4].parameters());
    optim::ExponentialLR decay(adam, 0.9);
    const auto add = [&](train::Progress& progress) {
      if (progress.step != 4) return;
      adam.add_param_group(run.model[1].parameters(), "lr=0.1");
      adam.add_param_group({run.model.at<nn::Linear>(0).weight}, "lr=0.2");
    };
    const train::History history =
        train::fit(run.model, adam, run.loader, nn::MSELoss(),
                   {.steps = steps, .schedule = &decay, .checkpoint = file, .resume = true, .on_step = add});
    return outcome(run.model, history);
  });
}

TEST_F(Resumed, RunsForgetTheRecordThatClosedAShorterOne) {
  expect_unbroken([](int64_t steps, const std::string& file) {
    SmallRun run("schedule-free:lr=0.05");
    optim::ReduceLROnPlateau plateau(*run.optimizer, {.patience = 1, .threshold = 0.9});
    const train::History history = train::fit(run.model, *run.optimizer, run.loader, nn::MSELoss(),
                                              {.steps = steps,
                                               .validation = &run.validation,
                                               .patience = 3,
                                               .min_delta = 0.1,
                                               .schedule = &plateau,
                                               .checkpoint = file,
                                               .resume = true});
    return outcome(run.model, history);
  });
}

TEST_F(Resumed, RunsTakeWhatTheProgramChangedBetweenThem) {
  const auto two_phases = [](const std::string& file) {
    SmallRun run;
    run.model[0].requires_grad_(false);
    optim::Adam adam(run.model[4].parameters());
    const bool resume = !file.empty();
    train::fit(run.model, adam, run.loader, nn::MSELoss(),
               {.steps = 6, .checkpoint = file, .resume = resume});
    run.model[0].requires_grad_(true);
    adam.add_param_group(run.model[0].parameters(), "lr=0.1");
    train::fit(run.model, adam, run.loader, nn::MSELoss(),
               {.steps = resume ? 12 : 6, .checkpoint = file, .resume = resume});
    return all_state(run.model);
  };
  EXPECT_THAT(two_phases(path), is_identical(two_phases("")));
}

TEST_F(Resumed, RunsRefuseOtherDataButNotOtherBatchesOrRounding) {
  SmallRun().fit({.steps = 3, .checkpoint = path});
  const auto resume_on = [&](const Tensor& x, const Tensor& y) {
    SmallRun run;
    run.loader = data::DataLoader(data::TensorDataset(x, y), {.batch_size = 5});
    return run.fit({.steps = 4, .checkpoint = path, .resume = true}).steps;
  };
  const Tensor x = small_rows(1).inputs(), y = small_rows(1).targets(), edited = y.clone();
  edited[31].add_(0.1);
  EXPECT_FAILS(resume_on(x, edited), path, "other data");
  EXPECT_FAILS(resume_on(-x, y), "other data");
  EXPECT_EQ(resume_on(x * 3 / 3, y), 4);

  SmallRun run;
  run.validation = data::DataLoader(small_rows(3));
  EXPECT_FAILS(run.fit({.steps = 5, .checkpoint = path, .resume = true}), "validation", "other data");
  train::save_checkpoint(path, {.loader = &run.loader});
  EXPECT_FAILS(train::load_checkpoint(path, {.loader = &run.validation}), "other data");
}

TEST_F(Resumed, DataThatNeverRepeatsIsNotRefused) {
  Generator own;
  data::DataLoader loader(data::Transformed(small_rows(1), [&](const data::Sample& sample) {
    return data::Sample{sample.input + own.uniform(), sample.target};
  }));
  train::save_checkpoint(path, {.loader = &loader});
  loader.next();
  train::load_checkpoint(path, {.loader = &loader});
  EXPECT_EQ(loader.position().sample, 0);
}

}  // namespace
}  // namespace gradus::test
