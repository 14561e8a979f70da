#include <gradus/tests/apps/run.hpp>

#include <algorithm>
#include <array>
#include <csignal>

#include <gradus/data/table/table.hpp>
#include <gradus/tests/support/files.hpp>
#include <gradus/tests/support/tensors.hpp>

namespace gradus::test {
namespace {

using testing::HasSubstr;

class TrainCommand : public testing::Test {
 protected:
  // price = 1000 + 10 size, and 50 more in Oslo; a house of over size 5 is big.
  TrainCommand() {
    std::string text = "Size;Town;Kind;Price\n";
    for (int i = 0; i < 300; ++i) {
      const int tenths = i * 37 % 100;
      text += join(tenths / 10, ',', tenths % 10, i % 3 == 0 ? ";Oslo;" : ";Rome;",
                   tenths > 50 ? "=big" : "\"small, cosy\"", ';',
                   i == 7 ? "NA" : join(1000 + tenths + (i % 3 == 0 ? 50 : 0)), '\n');
    }
    folder.write("houses.csv", text);
    folder.write("new.csv", "town,size\nOslo,2.5\n\nRome,8\n");
  }

  static std::vector<std::string> training(const std::vector<std::string>& more) {
    std::vector<std::string> command{"gradus", "train", "houses.csv"};
    if (std::ranges::count(more, "--hidden") == 0) command.insert(command.end(), {"--hidden", "16"});
    command.insert(command.end(), more.begin(), more.end());
    return command;
  }
  apps::ProcessResult here(const std::vector<std::string>& command) const {
    return run(command, {.directory = folder.path()});
  }
  // Sends the signal at the command's first line of output.
  apps::ProcessResult signalled(std::vector<std::string> command, int signal) const {
    command[0] = program_path(command[0]);
    apps::Process process(command, {.directory = folder.path()});
    EXPECT_TRUE(process.read_line());
    process.signal(signal);
    return process.wait();
  }

  TemporaryFolder folder;
};

TEST_F(TrainCommand, LearnsARegressionAndPredictsInItsUnits) {
  const auto result =
      here(training({"--target", "price", "--ignore", "kind", "--out", "models/price", "--epochs", "300"}));
  ASSERT_THAT(result, succeeds());
  EXPECT_THAT(result.out, testing::AllOf(HasSubstr("left out 1 row"), HasSubstr("RMSE of column 'Price'"),
                                         HasSubstr("always the mean")));
  EXPECT_THAT(read_file(folder / "models/price.svg"), HasSubstr("validation"));

  ASSERT_THAT(here({"gradus", "predict", "models/price", "new.csv", "--out", "prices.csv"}), succeeds());
  EXPECT_THAT(data::read_table(folder / "prices.csv").column("Price"),
              has_values({1075, 1080}, Tolerance{.atol = 2}));
  EXPECT_EQ(here({"gradus", "predict", "models/price", "new.csv"}).out, read_file(folder / "prices.csv"));
  EXPECT_THAT(here({"gradus", "predict", "models/price", "new.csv", "--out", "./new.csv"}),
              is_refused("overwrite the input"));
  EXPECT_THAT(here({"gradus", "predict", "models/price", "new.csv", "--probabilities"}),
              is_refused("not classes"));
  EXPECT_THAT(here({"gradus", "predict", "new.csv", "models/price"}),
              is_refused("new.csv is not a safetensors file"));
}

TEST_F(TrainCommand, ClassifiesAndKeepsLabelsAsText) {
  ASSERT_THAT(here(training({"--target", "kind", "--ignore", "price", "--out", "kind", "--epochs", "100"})),
              succeeds());
  EXPECT_EQ(here({"gradus", "predict", "kind", "new.csv"}).out, "Kind\n\"small, cosy\"\n'=big\n");
  EXPECT_THAT(here({"gradus", "predict", "kind", "new.csv", "--probabilities"}).out,
              testing::StartsWith("Kind,P(=big),\"P(small, cosy)\"\n"));
}

TEST_F(TrainCommand, LearnsSeveralTargetsWithAFullBatchOptimizer) {
  ASSERT_THAT(
      here(training({"--target", "price,size", "--out", "both", "--optimizer", "lbfgs", "--epochs", "5"})),
      succeeds());
  EXPECT_THAT(here({"gradus", "predict", "both", "houses.csv"}).out, testing::StartsWith("Price,Size\n10"));
}

// The run is thousands of steps long, so that the signal arrives before its end.
TEST_F(TrainCommand, AnInterruptedRunKeepsItsCheckpointAndResumesToTheSameModel) {
  const auto to = [](const std::string& out, const char* last = "--header") {
    return training({"--target", "price", "--out", out, "--batch-size", "1", "--epochs", "40", "--hidden",
                     "256,64", last});
  };
  ASSERT_THAT(here(to("unbroken")), succeeds());

  for (const int signal : {SIGINT, SIGHUP}) {
    const std::string out = join("cut", signal);
    const apps::ProcessResult interrupted = signalled(to(out), signal);
    ASSERT_THAT(interrupted, is_refused("--resume"));
    EXPECT_FALSE(std::filesystem::exists(folder / out));

    const std::string checkpoint = read_file(folder / (out + ".checkpoint"));
    EXPECT_THAT(here(to(out)), is_refused("holds an unfinished run"));
    EXPECT_THAT(here(training({"--target", "price", "--out", out, "--resume"})),
                is_refused("with --batch-size 1"));
    EXPECT_EQ(read_file(folder / (out + ".checkpoint")), checkpoint);
    ASSERT_THAT(here(to(out, "--resume")), succeeds());
    EXPECT_EQ(read_file(folder / out), read_file(folder / "unbroken"));
  }
}

TEST_F(TrainCommand, StartingAgainSetsAFinishedRunsCheckpointAside) {
  ASSERT_THAT(here(training({"--target", "price", "--out", "m", "--epochs", "2"})), succeeds());
  const std::string checkpoint = read_file(folder / "m.checkpoint");
  EXPECT_THAT(here(training({"--target", "price", "--out", "m", "--epochs", "1"})).out,
              HasSubstr("m.checkpoint.old"));
  EXPECT_EQ(read_file(folder / "m.checkpoint.old"), checkpoint);
}

TEST_F(TrainCommand, AClosedPipeLosesNoWork) {
  // The loop ends once the pipe has no reader, and only then does the command start.
  const std::string script = "{ while (echo) 2>/dev/null; do :; done; \"$@\"; echo $? >status; } | true";
  for (const auto& [command, last_file] : std::vector<std::pair<std::vector<std::string>, std::string>>{
           {{"train", "houses.csv", "--target", "price", "--epochs", "2", "--out", "m"}, "m.svg"},
           {{"compare", "houses.csv", "--optimizers", "adam", "--steps", "5", "--out", "c"},
            "c/report.html"}}) {
    std::vector<std::string> words{"sh", "-c", script, "sh", program_path("gradus")};
    words.insert(words.end(), command.begin(), command.end());
    EXPECT_EQ(apps::Process(words, {.directory = folder.path()}).wait().err, "");
    EXPECT_EQ(read_file(folder / "status"), "0\n");
    EXPECT_TRUE(std::filesystem::exists(folder / last_file)) << last_file;
  }
}

TEST_F(TrainCommand, AComparisonOutlivesItsTerminal) {
  EXPECT_THAT(
      signalled({"gradus", "compare", "houses.csv", "--optimizers", "adam", "--steps", "50", "--out", "c"},
                SIGHUP),
      succeeds());
  EXPECT_TRUE(std::filesystem::exists(folder / "c/report.html"));
}

TEST_F(TrainCommand, PrintsLabelsAsTheyWereTyped) {
  const std::array labels{"+1", "-ve", "NA", "007"};
  std::string text = "x,y\n";
  for (int i = 0; i < 200; ++i) text += join("k", i % 4, ',', labels[i % 4], '\n');
  folder.write("labels.csv", text);
  folder.write("new.csv", "x\nk0\nk1\nk2\nk3\n");
  ASSERT_THAT(
      here({"gradus", "train", "labels.csv", "--target", "y", "--text", "y", "--epochs", "30", "--out", "m"}),
      succeeds());
  EXPECT_EQ(here({"gradus", "predict", "m", "new.csv"}).out, "y\n+1\n-ve\nNA\n007\n");
}

TEST_F(TrainCommand, RefusesBeforeItHarmsAnything) {
  const std::string before = read_file(folder / "houses.csv");
  std::filesystem::create_symlink("houses.csv", folder / "link");
  const auto with = [&](std::vector<std::string> more) {
    more.insert(more.end(), {"--target", "price"});
    return here(training(more));
  };
  EXPECT_THAT(with({"--out", "link"}), is_refused("overwrite the input"));
  EXPECT_THAT(with({"--out", "m", "--plot", "houses.csv"}), is_refused("overwrite the input"));
  EXPECT_THAT(with({"--out", "m", "--plot", "./m"}), is_refused("overwrite the model"));
  EXPECT_THAT(with({"--out", "."}), is_refused("folder"));
  EXPECT_THAT(with({"--out", "m", "--resume"}), is_refused("no checkpoint"));
  EXPECT_THAT(with({"--out", "m", "--optimizer", "adamm"}), is_refused("adamm"));
  EXPECT_THAT(with({"--out", "m", "--optimizer", "sgd:lr=1000"}), is_refused("lower rate"));
  EXPECT_THAT(with({"--out", "m", "--separator", "tab"}), is_refused("no column 'price'"));
  EXPECT_EQ(read_file(folder / "houses.csv"), before);
  EXPECT_FALSE(std::filesystem::exists(folder / "m"));
}

TEST_F(TrainCommand, ReachesItsTargetOnTheAirfoilData) {
  const auto airfoil = data_set_path("airfoil_self_noise.dat");
  if (!airfoil) GTEST_SKIP() << "`make data` gets the airfoil file";
  const auto result =
      here({"gradus", "train", std::filesystem::absolute(*airfoil), "--target", "6", "--out", "noise"});
  const std::string label = "RMSE of column 6";
  ASSERT_THAT(result.out, HasSubstr(label));
  EXPECT_LT(std::stod(result.out.substr(result.out.find(label) + label.size())), 1.7);
}

}  // namespace
}  // namespace gradus::test
