// ThreadingPolicy on a fake clock.
#include <gradus/lib/runtime/threading_policy.hpp>

#include <gtest/gtest.h>

#include <functional>

namespace gradus::test {
namespace {

constexpr double region_alone = 400e-6, region_shared = 200e-6, time_slice = 4e-3;

/// The speed, over one thread's, of ten seconds of regions. `delay(now, n)` is added to the n-th shared
/// region since the workers last rested.
double speed_with(const std::function<double(double, int)>& delay) {
  ThreadingPolicy policy;
  double now = 0, done = 0;
  for (int in_a_row = 0; now < 10; done += region_alone) {
    if (policy.is_paused(now)) {
      now += region_alone;
      in_a_row = 0;
    } else {
      const double seconds = region_shared + delay(now, in_a_row++);
      now += seconds;
      policy.record(region_alone - seconds, now);
    }
  }
  return done / now;
}

TEST(ThreadingPolicy, NeverPausesOnAQuietMachine) {
  EXPECT_NEAR(speed_with([](double, int) { return 0; }), 2, 1e-6);
}

TEST(ThreadingPolicy, IsNotKeptPausedByTheCostOfWakingTheWorkers) {
  // One stall starts a pause. After each pause, waking is slow, and the worker first lands on the caller's
  // core.
  const auto delay = [](double now, int in_a_row) {
    if (now == 0) return 0.05;
    return in_a_row == 0 ? 0.02 : in_a_row == 1 ? time_slice : 0;
  };
  EXPECT_GT(speed_with(delay), 1.97);
}

TEST(ThreadingPolicy, StaysNearOneThreadsSpeedBesideABusyProcess) {
  EXPECT_GT(speed_with([](double, int) { return time_slice; }), 0.9);
  EXPECT_GT(speed_with([](double, int n) { return n % 10 == 0 ? time_slice : 0; }), 0.9);
}

TEST(ThreadingPolicy, ReturnsToFullSpeedSoonAfterTheBusyProcessEnds) {
  EXPECT_GT(speed_with([](double now, int) { return now < 1 ? time_slice : 0; }), 1.86);
}

TEST(ThreadingPolicy, RareStallsCostLittleMoreThanThemselves) {
  double next_stall = 1;
  const auto delay = [&](double now, int) {
    if (now < next_stall) return 0.0;
    next_stall += 1;
    return 0.03;
  };
  EXPECT_GT(speed_with(delay), 1.9);  // 1.946 with no pauses
}

}  // namespace
}  // namespace gradus::test
