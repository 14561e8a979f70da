#include <gradus/apps/bench/contest.hpp>
#include <gradus/tests/apps/run.hpp>
#include <gradus/tests/support/files.hpp>
#include <gradus/tests/support/tensors.hpp>

namespace gradus::bench {
namespace {

/// A system that gives these losses, and then claims a millisecond for every step.
System scripted(const std::string& name, const std::string& losses) {
  return {name, {"sh", "-c", "echo " + losses + "; while read count; do echo 0.001 5000 0; done"}};
}

TEST(Contest, TimesThoseThatAgreeOnTheLoss) {
  const auto timings = run_contest(
      "mlp",
      {scripted("gradus", "2.3 2.2"), scripted("unable", "unsupported"), scripted("peer", "2.300001 2.2001")},
      "", {});
  ASSERT_EQ(timings.size(), 2);
  EXPECT_EQ(std::tie(timings[1].system, timings[1].seconds, timings[1].memory),
            std::make_tuple("peer", 0.001, 5000));
}

TEST(Contest, RefusesAPeerThatComputesSomethingElse) {
  for (const char* losses : {"2.301 2.2", "2.3 2.3", "nan nan"}) {
    EXPECT_FAILS(run_contest("mlp", {scripted("gradus", "2.3 2.2"), scripted("peer", losses)}, "", {}),
                 "mlp on peer");
  }
  EXPECT_FAILS(run_contest("mlp", {{"gradus", {"sh", "-c", "echo broken >&2"}}}, "", {}), "broken");
}

TEST(Contest, RefusesALineThatIsNoTiming) {
  const System noisy{"gradus", {"sh", "-c", "echo 2.3 2.2; read count; echo a warning"}};
  EXPECT_FAILS(run_contest("mlp", {noisy}, "", {}), "a warning");
}

TEST(Bench, RunsAloneAndSaysWhomItLeftOut) {
  if (!std::filesystem::exists(test::program_path("bench"))) GTEST_SKIP() << "not built under sanitizers";
  const TemporaryFolder folder;
  const auto result = test::run(
      {"bench", "--workloads", "airfoil", "--rounds", "1", "--seconds", "0.001", "--environments", "none"},
      {.directory = folder.path()});
  ASSERT_THAT(result, test::succeeds());
  EXPECT_THAT(result.out, testing::HasSubstr("mlpack: left out"));
  EXPECT_THAT(read_file(folder / "out/bench.csv"), testing::StartsWith("us a step,gradus\nairfoil,"));
}

}  // namespace
}  // namespace gradus::bench
