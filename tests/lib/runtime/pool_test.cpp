#include <gradus/tests/support/tensors.hpp>

#include <cstring>
#include <thread>

namespace gradus::test {
namespace {

/// It is off under AddressSanitizer.
bool pool_is_on() {
  pool::release(pool::allocate(5000), 5000);
  return pool::cached_bytes() > 0;
}

TEST(Pool, BlocksAreAlignedAndApart) {
  std::vector<std::pair<unsigned char*, std::size_t>> blocks;
  for (std::size_t bytes = 1; bytes < 5'000'000; bytes += bytes / 3 + 1) {
    auto* block = static_cast<unsigned char*>(pool::allocate(bytes));
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(block) % pool::alignment, 0U);
    std::memset(block, static_cast<unsigned char>(bytes), bytes);
    blocks.emplace_back(block, bytes);
  }
  for (const auto& [block, bytes] : blocks) {
    EXPECT_EQ(block[0], static_cast<unsigned char>(bytes));
    EXPECT_EQ(block[bytes - 1], static_cast<unsigned char>(bytes));
    pool::release(block, bytes);
  }
}

TEST(Pool, HandsOutAFreedBlockAgainUntilItIsTrimmed) {
  if (!pool_is_on()) GTEST_SKIP();
  for (const std::size_t bytes : {100, 100'000, 10'000'000}) {
    void* block = pool::allocate(bytes);
    pool::release(block, bytes);
    EXPECT_EQ(pool::allocate(bytes), block);
    pool::release(block, bytes);
  }
  EXPECT_GE(pool::cached_bytes(), 10'000'000U);
  pool::trim();
  EXPECT_EQ(pool::cached_bytes(), 0U);
}

TEST(Pool, StaysBoundedOverChangingSizes) {
  pool::trim();
  for (std::size_t bytes = 2000; bytes < 8'000'000; bytes += bytes / 50)
    pool::release(pool::allocate(bytes), bytes);
  EXPECT_LT(pool::cached_bytes(), 40'000'000U);
}

TEST(Pool, StaysBoundedOnAThreadThatOnlyFrees) {
  pool::trim();
  for (int round = 0; round < 200; ++round) {
    Tensor made;
    std::thread([&made] { made = empty({250'000}); }).join();
  }
  EXPECT_LT(pool::cached_bytes(), 40'000'000U);
}

TEST(Pool, ATensorOutlivesTheThreadThatMadeIt) {
  Tensor made;
  std::thread([&made] {
    thread_local Tensor kept;  // destroyed after the thread's cache
    kept = ones({5000});
    made = kept * 2;
  }).join();
  EXPECT_THAT(sum(made), has_values({10'000}));
}

TEST(Pool, RunningOutIsAnError) { EXPECT_FAILS(pool::allocate(std::size_t{1} << 60U), "out of memory"); }

}  // namespace
}  // namespace gradus::test
