// The simulation of many cores charges a region what its longest thread would take.
#include <gradus/apps/bench/cores.hpp>

#include <gtest/gtest.h>

namespace gradus::test {
namespace {

/// Less the overhead, in the same unit as the pieces' times.
double charged(int threads, std::vector<double> pieces, double unit) {
  for (double& piece : pieces) piece *= unit;
  const detail::Region region{std::ssize(pieces), tuning::parallel_work, threads, nullptr, nullptr};
  return (bench::simulated_seconds(region, pieces) - 2e-6) / unit;
}

TEST(SimulatedCores, FewPiecesLeaveCoresIdle) {
  EXPECT_NEAR(charged(16, {3, 5}, 1e-3), 5, 1e-9);
  EXPECT_NEAR(charged(16, std::vector<double>(64, 1), 1e-3), 4, 1e-9);
  EXPECT_NEAR(charged(16, std::vector<double>(17, 1), 1e-3), 2, 1e-9);
}

TEST(SimulatedCores, ThreadsHelpEachOtherInLongRegionsOnly) {
  const std::vector<double> uneven{4, 4, 4, 1, 1, 1};
  EXPECT_NEAR(charged(2, uneven, 1e-6), 12, 1e-6);
  EXPECT_NEAR(charged(2, uneven, 1e-3), 8, 1e-9);
}

}  // namespace
}  // namespace gradus::test
