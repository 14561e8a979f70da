#include <gradus/lib/core/random.hpp>
#include <gradus/tests/apps/run.hpp>
#include <gradus/tests/support/files.hpp>

#include <cmath>
#include <sstream>

namespace gradus::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class Compare : public testing::Test {
 protected:
  /// y is a smooth function of a and b, and `side` is its sign.
  Compare() {
    Generator random(0);
    std::string text = "a,b,side,<i>y</i>\n";
    for (int row = 0; row < 200; ++row) {
      const double a = random.normal(), b = random.normal(), y = std::sin(a) + b / 2;
      text += join(a, ',', b, ',', y > 0 ? "up" : "down", ',', y, '\n');
    }
    folder.write("rows.csv", text);
  }

  apps::ProcessResult compare(std::vector<std::string> words,
                              const std::vector<std::string>& environment = {}) const {
    words.insert(words.begin(), {"gradus", "compare", "--hidden", "8", "--steps", "100", "--rates", "3",
                                 "--seeds", "3", "--out", "."});
    return run(words, {.directory = folder.path(), .environment = environment});
  }

  /// runs.csv without its last two columns, which are times.
  [[nodiscard]] std::string runs() const {
    std::istringstream lines(read_file(folder / "runs.csv"));
    std::string kept;
    for (std::string line; std::getline(lines, line);)
      kept += line.substr(0, line.rfind(',', line.rfind(',') - 1)) + '\n';
    return kept;
  }

  TemporaryFolder folder;
};

TEST_F(Compare, RanksTheOptimizersAndShowsDivergence) {
  const auto result = compare({"rows.csv", "--optimizers", "sgd:lr=1e4,momentum=0.9,sgd:lr=1e-6,adam"});
  ASSERT_THAT(result, succeeds());
  EXPECT_THAT(
      result.out,
      ContainsRegex(
          "\nadam [^\n]* 0 of 12\nsgd:lr=1e-6 [^\n]* - [^\n]*\nsgd:lr=1e4,momentum=0.9 +diverged +3 of 3\n"));
  const std::string page = read_file(folder / "report.html");
  EXPECT_THAT(page, HasSubstr("adam: sensitivity to the rate"));
  EXPECT_THAT(page, HasSubstr("&lt;i&gt;y"));
  EXPECT_THAT(page, Not(HasSubstr("<i>y")));
}

TEST_F(Compare, GivesTheSameResultsOneAtATimeAndInParallel) {
  ASSERT_THAT(compare({"rows.csv"}, {"OMP_NUM_THREADS=1"}), succeeds());
  const std::string alone = runs();
  ASSERT_THAT(compare({"rows.csv"}, {"OMP_NUM_THREADS=3"}), succeeds());
  EXPECT_EQ(runs(), alone);
  EXPECT_THAT(alone, HasSubstr("\nsoap,repeat,"));
}

TEST_F(Compare, TakesEveryOptimizerOfARepeatedOption) {
  ASSERT_THAT(compare({"rows.csv", "--optimizers", "adam", "--optimizers", "lion"}), succeeds());
  EXPECT_THAT(runs(), testing::AllOf(HasSubstr("\nadam,"), HasSubstr("\nlion,")));
}

TEST_F(Compare, Classifies) {
  const auto result = compare({"rows.csv", "--target", "side", "--optimizers", "adam"});
  ASSERT_THAT(result, succeeds());
  EXPECT_THAT(result.out, ContainsRegex("accuracy.*adam .* (9[0-9.]+|100)%"));
}

TEST_F(Compare, SaysWhenItUsesAStandInOrAnOptimizerFails) {
  const auto result = run({"gradus", "compare", "--optimizers", "newton"},
                          {.directory = folder.path(), .environment = {"GRADUS_DATA"}});
  ASSERT_THAT(result, succeeds());
  EXPECT_THAT(result.out, HasSubstr("stand-in"));
  EXPECT_THAT(result.out, HasSubstr("newton failed: Newton: the Hessian of 4609 elements is too large"));
}

TEST_F(Compare, RefusesBadRequests) {
  EXPECT_THAT(compare({"rows.csv", "--optimizers", "adan"}), is_refused("unknown optimizer 'adan'"));
  EXPECT_THAT(compare({"absent.csv"}), is_refused("absent.csv"));
  EXPECT_THAT(compare({folder.write("runs.csv", "a,b\n1,2\n")}), is_refused("runs.csv"));
  EXPECT_EQ(read_file(folder / "runs.csv"), "a,b\n1,2\n");
}

}  // namespace
}  // namespace gradus::test
