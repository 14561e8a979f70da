#include <gradus/tests/optim/signum.hpp>
#include <gradus/tests/support/files.hpp>
#include <gradus/tests/support/tensors.hpp>
#include <gradus/tests/train/small_run.hpp>

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

namespace gradus::test {
namespace {

class Resume : public testing::TestWithParam<std::string> {
 protected:
  TemporaryFolder folder;
  std::string path = folder / "run.safetensors";
};

INSTANTIATE_TEST_SUITE_P(Every, Resume, testing::ValuesIn(every_optimizer()),
                         [](const auto& spec) { return test_name(spec.param); });

TEST_P(Resume, FitGivesTheBitsOfARunThatNeverStopped) {
  const auto options = [](const std::string& file) {
    return train::FitOptions{
        .epochs = 3,
        .metrics = {{"mae", [](const Tensor& a, const Tensor& b) { return l1_loss(a, b); }}},
        .keep_best = true,
        .clip_norm = 1,
        .checkpoint = file,
        .resume = true};
  };
  SmallRun whole(GetParam());
  const train::History expected = whole.fit(options(folder / "whole"));

  std::uint64_t seed = 0;
  for (const int64_t stop_at : {3, 5, 12}) {  // In the first epoch, at its end, and in the third.
    train::FitOptions piece = options(path);
    piece.on_step = [=](train::Progress& progress) { progress.stop = progress.step == stop_at; };
    EXPECT_EQ(SmallRun(GetParam(), seed++).fit(piece).steps, stop_at);
  }
  SmallRun last(GetParam(), seed);
  const train::History history = last.fit(options(path));

  EXPECT_THAT(all_state(last.model), is_identical(all_state(whole.model)));
  for (const char* name : {"step", "lr", "loss", "validation_loss", "mae"})
    EXPECT_EQ(history.column(name), expected.column(name)) << name;
  const StateDict ending = load_safetensors(path).tensors;
  for (const auto& [name, tensor] : load_safetensors(folder / "whole").tensors) {
    if (name.ends_with("seconds")) continue;
    EXPECT_THAT(ending.at(name), is_identical(tensor)) << name;
  }
}

TEST_P(Resume, SoDoesALoopOfOnesOwn) {
  SmallRun first(GetParam());
  for (int i = 0; i < 7; ++i) first.step();
  train::save_checkpoint(path, first.parts(), {{{"step", tensor(7)}}, {}});
  for (int i = 0; i < 6; ++i) first.step();

  SmallRun second(GetParam(), 99);
  EXPECT_EQ(train::load_checkpoint(path, second.parts()).tensors.at("step").item(), 7);
  for (int i = 0; i < 6; ++i) second.step();
  EXPECT_THAT(all_state(second.model), is_identical(all_state(first.model)));
}

class Checkpoints : public testing::Test {
 protected:
  TemporaryFolder folder;
  std::string path = folder / "run.safetensors";
  SmallRun run;
};

TEST_F(Checkpoints, ARunThatStoppedEarlyStaysStopped) {
  const train::FitOptions options{
      .epochs = 50, .patience = 1, .min_delta = 10, .checkpoint = path, .resume = true};
  const int64_t steps = run.fit(options).steps;
  SmallRun again("adam", 1);
  const train::History history = again.fit(options);
  EXPECT_EQ(history.steps, steps);
  EXPECT_EQ(history.ending, train::Ending::early_stop);
  EXPECT_THAT(all_state(again.model), is_identical(all_state(run.model)));
}

TEST_F(Checkpoints, OneThatDoesNotFitChangesNothing) {
  for (int i = 0; i < 3; ++i) run.step();
  train::save_checkpoint(path, run.parts());
  const TensorFile good = load_safetensors(path);
  run.step();
  train::save_checkpoint(folder / "before", run.parts());
  for (const auto& entry : good.tensors) {
    StateDict faulty = good.tensors;
    faulty[entry.first] = zeros({2, 9});
    EXPECT_FAILS(train::Checkpoint(faulty).restore(run.parts()), "[2, 9]") << entry.first;
  }
  train::save_checkpoint(folder / "after", run.parts());
  EXPECT_EQ(read_file(folder / "after"), read_file(folder / "before"));
}

TEST_F(Checkpoints, SaysWhatIsWrongWithAFile) {
  nn::save(run.model, path);
  EXPECT_FAILS(train::load_checkpoint(path, run.parts()), path, "not a checkpoint", "nn::load");
  save_safetensors({}, path, {{"gradus_checkpoint", "2"}});
  EXPECT_FAILS(train::load_checkpoint(path, run.parts()), "format version", "2");

  train::save_checkpoint(path, {.model = &run.model});
  EXPECT_FAILS(train::load_checkpoint(path, {.optimizer = run.optimizer.get()}), path, "no optimizer");
  EXPECT_FAILS(run.fit({.epochs = 1, .checkpoint = path, .resume = true}), "fit() did not write");

  train::save_checkpoint(path, run.parts());
  EXPECT_FAILS(train::load_checkpoint(path, SmallRun("lion").parts()), "Lion", "Adam");
  data::DataLoader other(data::TensorDataset(zeros({7})));
  EXPECT_FAILS(train::load_checkpoint(path, {.loader = &other}), "45", "7");
}

// SmallRun().fit({.epochs = 3, .keep_best = true}) wrote this file when it was stopped after 7 steps.
TEST_F(Checkpoints, Version1AlwaysOpens) {
  path = folder.write("run", read_file(fixture_path("checkpoint_v1.safetensors")));
  const train::FitOptions options{.epochs = 3, .keep_best = true, .checkpoint = path, .resume = true};
  train::load_checkpoint(path, run.parts());
  EXPECT_EQ(run.optimizer->state(run.model.parameters()[0]).step, 7);
  EXPECT_EQ(run.schedule.steps(), 7);
  EXPECT_EQ(run.loader.position().sample, 20);
  EXPECT_THAT(run.model.parameters()[0], is_identical(load_safetensors(path).tensors.at("model.0.weight")));

  const train::History history = SmallRun().fit(options);
  EXPECT_THAT(history.column("step"), testing::ElementsAre(5, 10, 15));
  EXPECT_LT(history.records.back().validation_loss, history.records.front().validation_loss);
}

TEST_F(Checkpoints, SurviveAHundredKillsAtRandomMoments) {
  const ThreadLimit one(1);  // A forked child has no OpenMP threads.
  const auto save = [&](int number) {
    train::save_checkpoint(path, run.parts(),
                           {{{"ballast", full({200000}, number)}}, {{"number", join(number)}}});
  };
  save(0);
  Generator random(0);
  for (int kills = 0; kills < 100; ++kills) {
    const pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
      for (int number = 1;; ++number) save(number);
    }
    usleep(random.below(20000));
    kill(child, SIGKILL);
    int status = 0;
    waitpid(child, &status, 0);
    ASSERT_TRUE(WIFSIGNALED(status));
    const TensorFile extra = train::load_checkpoint(path, run.parts());
    ASSERT_TRUE(all(extra.tensors.at("ballast") == std::stoi(extra.metadata.at("number"))).item());
  }
}

TEST_F(Checkpoints, SurviveAFullDisk) {
  train::save_checkpoint(path, run.parts());
  const std::string before = read_file(path);
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tight{1000, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  const auto refused = fails_with([&] { run.fit({.epochs = 1, .checkpoint = path}); }, {path});
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_TRUE(refused);
  EXPECT_EQ(read_file(path), before);
}

}  // namespace
}  // namespace gradus::test
