// StopOnSignal catches a closed terminal, and leaves the program's handlers as they were.
#include <gradus/train/stop.hpp>

#include <gtest/gtest.h>

#include <csignal>

namespace gradus::test {
namespace {

volatile std::sig_atomic_t last_signal = 0;

TEST(StopOnSignal, CatchesEachSignalAndThenRestoresItsHandler) {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    last_signal = 0;
    const auto original = std::signal(number, [](int caught) { last_signal = caught; });
    {
      const train::StopOnSignal guard;
      EXPECT_FALSE(train::stop_requested());
      std::raise(number);
      if (number == SIGHUP) std::raise(number);  // A closed terminal may send two.
      EXPECT_TRUE(train::stop_requested());
      EXPECT_EQ(+last_signal, 0);
    }
    std::raise(number);
    EXPECT_EQ(+last_signal, number);
    std::signal(number, original);
  }
}

TEST(StopOnSignal, LeavesAHangupIgnoredUnderNohup) {
  const auto original = std::signal(SIGHUP, SIG_IGN);
  {
    const train::StopOnSignal guard;
    std::raise(SIGHUP);
    EXPECT_FALSE(train::stop_requested());
  }
  EXPECT_EQ(std::signal(SIGHUP, original), SIG_IGN);
}

}  // namespace
}  // namespace gradus::test
