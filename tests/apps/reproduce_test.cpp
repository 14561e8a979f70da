#include <sstream>

#include <gradus/apps/experiments/experiment.hpp>
#include <gradus/apps/support/text.hpp>
#include <gradus/tests/apps/run.hpp>
#include <gradus/tests/support/files.hpp>

namespace gradus::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

/// Runs programs in an empty folder, where no data set is to be found.
struct InEmptyFolder : testing::Test {
  [[nodiscard]] apps::ProcessResult start(const std::vector<std::string>& command) const {
    return run(command, {.directory = folder.path(), .environment = {"GRADUS_DATA"}});
  }
  [[nodiscard]] std::string contents(const std::string& name) const { return read_file(folder / name); }

  TemporaryFolder folder;
};
using Reproduce = InEmptyFolder;
using Trace = InEmptyFolder;
using FirstExamples = InEmptyFolder;
using DataDownload = InEmptyFolder;

TEST_F(Reproduce, WritesEverythingOnTheStandIn) {
  const auto result = start({"gradus", "reproduce"});
  ASSERT_THAT(result, succeeds());
  EXPECT_THAT(result.out, HasSubstr("stand-in"));
  const std::string report = contents("out/report.html"), summary = contents("out/summary.csv");
  EXPECT_THAT(report, testing::AllOf(HasSubstr("stand-in"), HasSubstr("make data"), HasSubstr("All eight"),
                                     Not(HasSubstr("src="))));
  EXPECT_THAT(summary, StartsWith("experiment,x1,x2,loss,updates,seconds\ngd-bowl-short,-0.53687091"));
  EXPECT_THAT(summary, HasSubstr("\nema-0.5,,,,200,"));
  EXPECT_THAT(contents("out/gd-bowl-short.csv"), StartsWith("step,x1,x2,loss\n0,-5,-2,29\n"));

  EXPECT_EQ(apps::all_experiments().size(), 38);
  for (const apps::Experiment& experiment : apps::all_experiments()) {
    EXPECT_THAT(summary, HasSubstr("\n" + experiment.name + ","));
    EXPECT_GT(std::ranges::count(contents("out/" + experiment.name + ".csv"), '\n'), 2) << experiment.name;
    EXPECT_NE(report.find(contents("out/" + experiment.name + ".svg")), std::string::npos) << experiment.name;
  }
}

TEST_F(Reproduce, RunsNamedExperimentsFromTheSeed) {
  for (const auto& [out, seed] : {std::pair{"a", "7"}, {"b", "7"}, {"c/d", "8"}}) {
    ASSERT_THAT(start({"gradus", "reproduce", "airfoil-adam", "sgd-bowl", "--out", out, "--seed", seed}),
                succeeds());
  }
  for (const std::string file : {"/airfoil-adam.csv", "/sgd-bowl.csv"}) {
    EXPECT_EQ(contents("a" + file), contents("b" + file));
    EXPECT_NE(contents("a" + file), contents("c/d" + file));
  }
  EXPECT_EQ(std::ranges::count(contents("a/summary.csv"), '\n'), 3);
}

TEST_F(Reproduce, UsesTheRealRows) {
  const auto file = data_set_path("airfoil_self_noise.dat");
  if (!file) GTEST_SKIP() << "needs the airfoil file: make data";
  EXPECT_THAT(start({"gradus", "reproduce", "airfoil-gd", "--data", *file}), succeeds());
  EXPECT_THAT(contents("out/report.html"), testing::AllOf(HasSubstr("0.483376"), Not(HasSubstr("stand-in"))));
  EXPECT_THAT(start({"linear_regression", *file}).out, HasSubstr("epoch 5: loss 0.48"));
}

TEST_F(Reproduce, RefusesBadInput) {
  EXPECT_THAT(start({"gradus", "reproduce", "--list"}).out, HasSubstr("newton-valley"));
  EXPECT_THAT(start({"gradus", "reproduce", "adam"}), is_refused("no experiment 'adam'"));
  EXPECT_THAT(start({"gradus", "reproduce", "--data", "missing.dat"}), is_refused("missing.dat"));
  EXPECT_THAT(start({"gradus", "reproduce", "--data", folder.write("small.dat", "1 2\n3 4\n")}),
              is_refused("1503 rows of 6"));
  EXPECT_THAT(start({"gradus", "reproduce", "--out", "small.dat"}), is_refused("small.dat"));
  EXPECT_THAT(start({"gradus", "repro"}), is_refused("no command 'repro'"));
  EXPECT_FALSE(std::filesystem::exists(folder / "out"));
  EXPECT_THAT(run({"gradus", "trace"}, {.directory = folder.path(), .environment = {"PATH=/nowhere"}}),
              is_refused("gnuplot-nox"));
}

TEST_F(Trace, DrawsThePathsOfTheReport) {
  int commands = 0;
  for (const apps::Experiment& experiment : apps::path_experiments()) {
    const apps::Outcome outcome = experiment.run({3, {}});
    if (outcome.command.empty()) continue;
    ++commands;
    std::istringstream words(outcome.command);
    const auto result = start({std::istream_iterator<std::string>(words), {}});
    EXPECT_THAT(result.out, testing::AllOf(HasSubstr(" " + apps::rounded(outcome.end->x1) + " "),
                                           HasSubstr(" " + apps::rounded(outcome.end->x2) + " ")))
        << outcome.command;
  }
  EXPECT_EQ(commands, 14);
}

TEST_F(Trace, RacesFromAnyStartAndSurvivesOverflow) {
  const auto result = start({"gradus", "trace", "--surface", "rosenbrock", "--optimizer", "newton",
                             "--optimizer", "sgd:lr=1", "--start", "-1,2", "--out", "race.svg"});
  ASSERT_THAT(result, succeeds());
  EXPECT_THAT(result.out, testing::ContainsRegex("newton +30 +1 +1 "));
  EXPECT_THAT(contents("race.svg"), HasSubstr("sgd:lr=1 (diverges)"));
  for (const char* surface : {"bowl", "valley", "rosenbrock"}) {
    EXPECT_THAT(
        start({"gradus", "trace", "--surface", surface}),
        testing::AllOf(succeeds(), testing::Field(&apps::ProcessResult::out, Not(HasSubstr("diverges")))));
  }
}

TEST_F(Trace, RefusesBadInput) {
  EXPECT_THAT(start({"gradus", "trace", "--optimizer", "adum"}), is_refused("adum"));
  EXPECT_THAT(start({"gradus", "trace", "--optimizer", "adam:lr=-1"}), is_refused("lr"));
  EXPECT_THAT(start({"gradus", "trace", "--start", "1"}), is_refused("two numbers"));
  EXPECT_THAT(start({"gradus", "trace", "--surface", "hill"}), is_refused("valley"));
  EXPECT_THAT(start({"gradus", "trace", "--steps", "-3"}), is_refused("--steps"));
}

TEST_F(FirstExamples, MySurfaceDescendsWithItsOwnOptimizer) {
  const auto result = start({"my_surface", "--optimizer", "stride"});
  ASSERT_THAT(result.out, StartsWith("stride ends at a height of "));
  EXPECT_LT(std::stod(result.out.substr(27)), 1e-3);
  EXPECT_THAT(contents("out/my_surface.svg"), HasSubstr("Himmelblau"));
}

TEST_F(FirstExamples, LinearRegressionFitsALineOrSaysHowToGetData) {
  std::string table;
  for (int i = 0; i < 500; ++i) table += join(i % 7, ",", i % 11, ",", 2 * (i % 7) - i % 11, "\n");
  const auto result = start({"linear_regression", folder.write("line.csv", table)});
  ASSERT_THAT(result.out, HasSubstr("epoch 5: loss "));
  EXPECT_LT(std::stod(result.out.substr(result.out.find("epoch 5") + 14)), 1e-3);
  const auto newton =
      start({"linear_regression", folder / "line.csv", "--optimizer", "newton", "--epochs", "1"});
  ASSERT_THAT(newton.out, StartsWith("epoch 1: loss "));
  EXPECT_LT(std::stod(newton.out.substr(14)), 1e-9);
  EXPECT_THAT(start({"linear_regression", folder.write("text.csv", "city,price\nOslo,1\nRome,2\nOslo,3\n")}),
              is_refused("text in column 'city'"));
  EXPECT_THAT(start({"linear_regression"}), is_refused("make data"));
}

TEST_F(DataDownload, KeepsOnlyAFileWithTheRightSum) {
  const std::string sum_of_abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
  const auto download = [&](const std::string& addresses) {
    const std::string sources =
        folder.write("sources.txt", "# A comment\nset.txt " + sum_of_abc + addresses + "\n");
    return apps::Process({GRADUS_CMAKE, "-DSOURCES=" + sources, "-DFOLDER=" + folder / "sets", "-P",
                          GRADUS_SOURCE_DIR + std::string("/cmake/download.cmake")})
        .wait();
  };
  const std::string good = " file://" + folder.write("good", "abc"),
                    bad = " file://" + folder.write("bad", "abd");
  EXPECT_THAT(download(bad), is_refused("Could not get set.txt"));
  EXPECT_TRUE(std::filesystem::is_empty(folder / "sets"));
  EXPECT_THAT(download(" file://" + folder / "absent" + bad + good), succeeds());
  EXPECT_EQ(contents("sets/set.txt"), "abc");
  EXPECT_THAT(download(bad).out, Not(HasSubstr("Downloading")));
}

TEST(IncludeCheck, NamesAnIncludeThatPointsTheWrongWay) {
  const TemporaryFolder tree;
  for (const char* name : {"lib", "autograd", "nn", "optim", "data", "train", "apps"})
    std::filesystem::create_directory(tree / name);
  const auto check = [&] {
    return apps::Process({GRADUS_SOURCE_DIR "/.ci/check-includes", tree.path()}).wait();
  };
  tree.write("nn/good.hpp", "#include <gradus/autograd/tensor.hpp>\n");
  EXPECT_THAT(check(), succeeds());
  tree.write("nn/bad.hpp", "#include <gradus/optim/algorithms/adam.hpp>\n");
  EXPECT_THAT(check(), is_refused("wrong way"));
  EXPECT_THAT(check().out, StartsWith("nn/bad.hpp:1:"));
}

}  // namespace
}  // namespace gradus::test
