// How a step is cut into shares for many threads.

#include <gradus/gradus.hpp>
#include <gradus/optim/sweep.hpp>
#include <gradus/tests/support/tensors.hpp>

#include <algorithm>
#include <numeric>

namespace gradus::test {
namespace {

/// The elements of each share, after checking that the shares cover each tensor once.
std::vector<int64_t> share_sizes(const std::vector<int64_t>& sizes, int64_t count) {
  const optim::EvenShares shares(sizes, count);
  std::vector<int64_t> covered(sizes.size()), elements(count);
  for (int64_t share = 0; share < count; ++share) {
    shares.for_each_range(share, [&](std::size_t i, int64_t begin, int64_t end) {
      EXPECT_EQ(begin, covered[i]);
      covered[i] = end;
      elements[share] += end - begin;
    });
  }
  EXPECT_EQ(covered, sizes);
  return elements;
}

TEST(EvenShares, CoverAnyListOnce) {
  Generator random(0);
  for (const int64_t count : {1, 2, 3, 16, 64}) {
    share_sizes({}, count);
    for (const int64_t largest : {2, 40, 3000, 200000})
      share_sizes(randint(0, largest, {30}, random).to_vector<int64_t>(), count);
  }
}

TEST(EvenShares, KeepSixtyFourThreadsEvenlyBusy) {
  std::vector<int64_t> mixed(100, 512);
  mixed.insert(mixed.end(), {60000, 147456, 2359296, 10});
  for (const auto& sizes : {std::vector<int64_t>{10000000}, std::vector<int64_t>(2000, 300),
                            std::vector<int64_t>(65, 2000), mixed}) {
    const int64_t total = std::accumulate(sizes.begin(), sizes.end(), int64_t{0});
    EXPECT_LE(std::ranges::max(share_sizes(sizes, 64)), total / 64 * 105 / 100) << sizes.size() << " tensors";
  }
}

}  // namespace
}  // namespace gradus::test
