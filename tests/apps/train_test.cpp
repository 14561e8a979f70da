#include <gradus/tests/apps/run.hpp>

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
    std::vector<std::string> command{"gradus", "train", "houses.csv", "--hidden", "16"};
    command.insert(command.end(), more.begin(), more.end());
    return command;
  }
  apps::ProcessResult here(const std::vector<std::string>& command) const {
    return run(command, {.directory = folder.path()});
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

TEST_F(TrainCommand, ARunResumedAfterCtrlCWritesTheSameModel) {
  const auto to = [](const char* out, const char* last = "--header") {
    return training({"--target", "price", "--out", out, "--batch-size", "1", "--epochs", "40", last});
  };
  ASSERT_THAT(here(to("whole")), succeeds());

  std::vector<std::string> command = to("cut");
  command[0] = program_path("gradus");
  apps::Process process(command, {.directory = folder.path()});
  ASSERT_TRUE(process.read_line());
  process.signal(SIGINT);
  const apps::ProcessResult interrupted = process.wait();
  if (interrupted.status != 1) GTEST_SKIP() << "the run ended before the signal came";
  EXPECT_THAT(interrupted, is_refused("--resume"));
  EXPECT_FALSE(std::filesystem::exists(folder / "cut"));

  EXPECT_THAT(here(training({"--target", "price", "--out", "cut", "--resume"})),
              is_refused("with --batch-size 1"));
  ASSERT_THAT(here(to("cut", "--resume")), succeeds());
  EXPECT_EQ(read_file(folder / "cut"), read_file(folder / "whole"));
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
