// The benchmark's contest and its summary, on scripted systems.

#include <gradus/apps/bench/summary.hpp>
#include <gradus/tests/apps/run.hpp>
#include <gradus/tests/support/files.hpp>
#include <gradus/tests/support/tensors.hpp>

namespace gradus::bench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// A system that gives these losses, and then claims the same seconds for every step.
System scripted(const std::string& name, const std::string& losses, const std::string& seconds = "0.001",
                Arithmetic arithmetic = Arithmetic::f32) {
  return {name,
          name.starts_with("gradus") ? Family::gradus : Family::other,
          arithmetic,
          {"sh", "-c",
           join("read count; echo ", losses, "; while read count; do echo ", seconds, " 5000 0; done")}};
}

std::vector<int> turns_of(const Contest& contest) {
  std::vector<int> turns(contest.timings.size());
  std::ranges::transform(contest.timings, turns.begin(), &Timing::turns);
  return turns;
}

TEST(Contest, TimesThoseThatAgreeOnTheLoss) {
  const auto timings =
      run_contest("mlp", {scripted("gradus", "2.3 2.2"), scripted("peer", "2.300001 2.2001")}, {}).timings;
  ASSERT_EQ(timings.size(), 2);
  EXPECT_EQ(std::tie(timings[1].system.name, timings[1].seconds, timings[1].memory),
            std::make_tuple("peer", 0.001, 5000));
}

TEST(Contest, RefusesAPeerThatComputesSomethingElse) {
  for (const char* losses : {"2.301 2.2", "2.3 2.3", "nan nan"}) {
    EXPECT_FAILS(run_contest("mlp", {scripted("gradus", "2.3 2.2"), scripted("peer", losses)}, {}),
                 "mlp on peer");
  }
  EXPECT_FAILS(run_contest("mlp", {{.name = "gradus", .command = {"sh", "-c", "echo broken >&2"}}}, {}),
               "broken");
}

TEST(Contest, RefusesALineThatIsNoTiming) {
  EXPECT_FAILS(run_contest("mlp", {scripted("gradus", "2.3 2.2", "a warning")}, {}), "a warning");
}

TEST(Contest, DropsOnlyAPeerThatIsFarBehindAnotherOfItsArithmetic) {
  const std::vector systems{scripted("gradus", "2.3 2.2", "0.01"), scripted("best", "2.3 2.2", "0.002"),
                            scripted("close", "2.3 2.2", "0.0025"), scripted("slow", "2.3 2.2", "0.004"),
                            scripted("rounding", "2.301 2.2", "0.0001", Arithmetic::bfloat16)};
  EXPECT_THAT(turns_of(run_contest("mlp", systems, {.budget_seconds = 1e6})), ElementsAre(7, 7, 7, 2, 7));
  EXPECT_THAT(turns_of(run_contest("mlp", systems, {.budget_seconds = 1e-9})), testing::Each(1));
}

TEST(Contest, GoesOnWithoutAPeerThatNeverStarts) {
  const System stuck{.name = "stuck", .command = {"sh", "-c", "read count; read never"}};
  const Contest contest =
      run_contest("mlp", {scripted("gradus", "2.3 2.2"), stuck}, {.startup_seconds = 0.01});
  EXPECT_EQ(contest.timings.size(), 1);
  EXPECT_THAT(contest.late, ElementsAre("stuck"));
}

Summary summary_of(const std::string& workload, double flops) {
  const std::vector<System> systems{{"gradus", Family::gradus},
                                    {"gradus-blas", Family::gradus},
                                    {"pytorch", Family::pytorch},
                                    {"pytorch-stock", Family::pytorch},
                                    {"jax-jit"},
                                    {"gradus-bf16", Family::gradus, Arithmetic::bfloat16},
                                    {"autocast", Family::pytorch, Arithmetic::bfloat16},
                                    {"compiled", Family::pytorch}};
  const Contest contest{{{.system = systems[0], .seconds = 0.1, .memory = 300e6},
                         {.system = systems[1], .seconds = 0.09, .memory = 200e6},
                         {.system = systems[2], .seconds = 0.15, .memory = 700e6},
                         {.system = systems[3], .seconds = 0.2, .memory = 500e6},
                         {.system = systems[4], .seconds = 0.11, .memory = 100e6},
                         {.system = systems[5], .seconds = 0.05, .memory = 310e6},
                         {.system = systems[6], .seconds = 0.07, .memory = 400e6}},
                        {"compiled"}};
  return {systems, 100e9, {{{workload, WorkloadKind::architecture, flops, nullptr}, contest}}};
}

TEST(BenchSummary, ComparesTheDefaultFormWithTheFastestPeerOfTheSameArithmetic) {
  const Summary summary = summary_of("resnet", 5e9);
  EXPECT_THAT(
      summary.comparison(Arithmetic::f32).rows.at(0),
      ElementsAre("resnet", "100", "jax-jit", "110", "1.10x", "1.8x", "no", "50%", "300", "500", "0"));
  EXPECT_THAT(
      summary.comparison(Arithmetic::bfloat16).rows.at(0),
      ElementsAre("resnet", "50", "autocast", "70", "1.40x", "1.3x", "yes", "100%", "310", "400", "0"));
  EXPECT_THAT(summary.text(), HasSubstr("resnet: compiled did not start in time"));
  EXPECT_EQ(summary.chart().notes.at(0).text, "1.10x jax-jit; 50% of peak; 300 MB (PyTorch 500)");
}

TEST(BenchSummary, NearThePeakMeetsOnlyTheTargetsThatAllowIt) {
  EXPECT_THAT(summary_of("resnet", 9e9).comparison(Arithmetic::f32).rows.at(0),
              testing::Contains("near peak"));
  EXPECT_THAT(summary_of("lstm", 9e9).comparison(Arithmetic::f32).rows.at(0), testing::Contains("no"));
}

TEST(Bench, RunsAloneAndSaysWhomItLeftOut) {
#ifdef GRADUS_NO_BENCH
  GTEST_SKIP() << "not built under sanitizers";
#endif
  const TemporaryFolder folder;
  const auto result = test::run(
      {"bench", "--workloads", "airfoil", "--rounds", "1", "--seconds", "0.001", "--environments", "none"},
      {.directory = folder.path()});
  ASSERT_THAT(result, test::succeeds());
  EXPECT_THAT(result.out, HasSubstr("mlpack: left out"));
  const std::string times = read_file(folder / "out/bench.csv");
  EXPECT_THAT(times, testing::StartsWith("us a step,gradus,gradus-blas"));
  EXPECT_THAT(times, HasSubstr("\nairfoil,"));
}

}  // namespace
}  // namespace gradus::bench
