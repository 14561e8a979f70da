// Loops are cut into enough even pieces for any number of threads.
#include <gradus/lib/runtime/region.hpp>
#include <gradus/tests/support/tensors.hpp>

#include <random>

namespace gradus::test {
namespace {

class Cutting : public testing::Test {
 protected:
  void TearDown() override { set_num_threads(before_); }

  /// The most items that one thread has in its own share.
  static int64_t largest_share(const Ranges& ranges, int threads) {
    const detail::Region region{ranges.size(), 0, threads, nullptr, nullptr};
    int64_t largest = 0;
    for (int t = 0; t < threads; ++t) {
      largest =
          std::max(largest, ranges.start(region.share_start(t + 1)) - ranges.start(region.share_start(t)));
    }
    return largest;
  }

 private:
  int before_ = get_num_threads();
};

TEST_F(Cutting, ASumOfTwoActivationsFeedsSixteenCores) {
  set_num_threads(16);
  EXPECT_EQ(Ranges::for_threads(int64_t{768} * 128, 1).size(), 16);
  EXPECT_EQ(Ranges::for_threads(1000, 1).size(), 1);
}

TEST_F(Cutting, LargeLoopsGiveEveryThreadAnEvenShare) {
  for (const int threads : {1, 2, 3, 8, 12, 16, 48, 64, 96}) {
    set_num_threads(threads);
    for (const int64_t count : {100, 1000, 20'000, 1'000'003}) {
      const Ranges ranges = Ranges::for_threads(count, 10'000'000 / count);
      EXPECT_TRUE(ranges.size() % threads == 0 || ranges.size() == count) << count << " on " << threads;
      EXPECT_LE(largest_share(ranges, threads), ceil_div(count, threads) * 1.07)
          << count << " on " << threads;
    }
  }
}

TEST_F(Cutting, PartialSumsDependOnTheShapeAloneAndSufficeForSixtyFourCores) {
  for (const int threads : {1, 2, 64}) {
    set_num_threads(threads);
    EXPECT_EQ(Ranges(10'000'000, 1).size(), 256);
    EXPECT_EQ(Ranges(768, 562).size(), 32);
    EXPECT_EQ(Ranges(768, 562, 16).size(), 16);
    EXPECT_EQ(Ranges(100, 1).size(), 1);
    EXPECT_EQ(Ranges(0, 1).size(), 0);
  }
}

TEST_F(Cutting, RangesCoverEverythingAndNoneIsEmpty) {
  std::mt19937_64 random(0);
  for (int trial = 0; trial < 500; ++trial) {
    set_num_threads(static_cast<int>(1 + random() % 100));
    const int64_t count = 1 + random() % (2U << trial % 20), work = 1 + random() % (2U << trial % 23);
    for (const Ranges& ranges : {Ranges(count, work), Ranges::for_threads(count, work)}) {
      EXPECT_EQ(ranges.start(0), 0);
      EXPECT_EQ(ranges.start(ranges.size()), count);
      for (int64_t i = 0; i < ranges.size(); ++i) ASSERT_LT(ranges.start(i), ranges.start(i + 1));
    }
  }
}

}  // namespace
}  // namespace gradus::test
