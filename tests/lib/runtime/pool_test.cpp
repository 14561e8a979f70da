// The pool reuses blocks, stays bounded, and gives memory back.
#include <gradus/lib/file.hpp>
#include <gradus/lib/kernels/tuning.hpp>
#include <gradus/tests/support/tensors.hpp>

#include <sys/resource.h>

#include <atomic>
#include <barrier>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <thread>

// The compiler says whether the pool should be off, so that a pool that keeps nothing fails these tests.
#if defined(__SANITIZE_ADDRESS__)
#define GRADUS_TEST_UNDER_ASAN
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define GRADUS_TEST_UNDER_ASAN
#endif
#endif

namespace gradus::test {
namespace {

constexpr std::size_t megabyte = 1 << 20;

void use_blocks(int count, std::size_t bytes) {
  std::vector<void*> blocks(count);
  for (void*& block : blocks) block = std::memset(pool::allocate(bytes), 1, 1);
  for (void* block : blocks) pool::release(block, bytes);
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

#ifdef GRADUS_TEST_UNDER_ASAN

TEST(Pool, KeepsNothingThatWouldHideAUseAfterFree) {
  use_blocks(1, 5000);
  EXPECT_EQ(pool::cached_bytes(), 0U);
}

#else

/// Long enough for several sweeps.
void use_other_sizes(std::size_t bytes = 5000, int64_t periods = 3) {
  for (int64_t i = 0; i < periods * tuning::first_sweep_period; ++i)
    pool::release(pool::allocate(bytes), bytes);
}

std::size_t status_bytes(const std::string& field) {
  const std::string status = read_file("/proc/self/status");
  return std::stoull(status.substr(status.find(field) + field.size())) * 1024;
}

TEST(Pool, HandsOutAFreedBlockAgainUntilItIsTrimmed) {
  pool::trim();
  for (const std::size_t bytes : {100, 1024, 1025, 100'000, 10'000'000, 256 << 20}) {
    use_blocks(1, bytes);
    void* block = pool::allocate(bytes);
    pool::release(block, bytes);
    const std::unique_ptr<void, void (*)(void*)> rival(std::aligned_alloc(64, round_up(bytes, 64)),
                                                       std::free);
    EXPECT_NE(rival.get(), block) << "the heap has it back";
    EXPECT_EQ(pool::allocate(bytes), block);
    pool::release(block, bytes);
  }
  EXPECT_GE(pool::cached_bytes(), 256 * megabyte);
  pool::trim();
  EXPECT_EQ(pool::cached_bytes(), 0U);
}

TEST(Pool, GivesBackSizesThatAreNoLongerUsed) {
  for (const std::size_t bytes : {5000, 64}) {
    pool::trim();
    use_blocks(30, 4 * megabyte);
    EXPECT_GE(pool::cached_bytes(), 120 * megabyte);
    use_other_sizes(bytes, bytes == 64 ? 4 * tuning::small_blocks_per_tick : 3);
    EXPECT_LT(pool::cached_bytes(), megabyte) << "beside blocks of " << bytes;
  }
}

TEST(Pool, GivesBackTheSpareBlocksOfASizeThatIsStillUsed) {
  pool::trim();
  use_blocks(1000, 100'000);
  use_other_sizes(100'000);
  EXPECT_LT(pool::cached_bytes(), megabyte);
}

TEST(Pool, LearnsToKeepTheBlocksOfAVeryLongStep) {
  pool::trim();
  for (int step = 0; step < 8; ++step) {
    use_blocks(10, 4 * megabyte);
    use_other_sizes();
    if (step >= 3) {
      EXPECT_GE(pool::cached_bytes(), 40 * megabyte) << "step " << step;
    }
  }
  pool::trim();
}

TEST(Pool, TheProcessShrinksWhenBlocksInTheHeapAreGivenBack) {
  pool::trim();
  std::vector<Tensor> tensors(4000);
  for (Tensor& tensor : tensors) tensor = ones({10'000});
  const Tensor last = tensors.back();  // keeps the heap from shrinking at its end
  tensors.clear();
  const std::size_t before = status_bytes("VmRSS:");
  use_other_sizes();
  EXPECT_LT(status_bytes("VmRSS:"), before - 100 * megabyte);
}

TEST(PoolThreads, AnIdleThreadsBlocksAreGivenBackToo) {
  for (const auto give_back : {+[] { use_other_sizes(); }, pool::trim}) {
    pool::trim();
    std::barrier turn(2);
    const std::jthread idle([&] {
      use_blocks(10, 4 * megabyte);
      EXPECT_GE(pool::cached_bytes(), 40 * megabyte);
      turn.arrive_and_wait();
      turn.arrive_and_wait();
      EXPECT_EQ(pool::cached_bytes(), 0U);
    });
    turn.arrive_and_wait();
    give_back();
    turn.arrive_and_wait();
  }
}

TEST(PoolThreads, ABlockReturnsToTheThreadThatAskedForIt) {
  pool::trim();
  for (int round = 0; round < 100; ++round) {
    void* block = pool::allocate(megabyte);
    std::thread([block] { pool::release(block, megabyte); }).join();
  }
  EXPECT_GE(pool::cached_bytes(), megabyte);
  EXPECT_LT(pool::cached_bytes(), 2 * megabyte);
  // None of them counts as in use, which would raise the bound on what is kept.
  for (std::size_t bytes = 2000; bytes < 8'000'000; bytes += bytes / 50) use_blocks(1, bytes);
  EXPECT_LT(pool::cached_bytes(), 40'000'000U);
}

TEST(Pool, GivesUpWhatItKeepsBeforeRunningOut) {
  const auto in_a_small_process = [] {
    pool::trim();
    const rlim_t bytes = status_bytes("VmSize:") + 400 * megabyte;
    const rlimit limit{bytes, bytes};
    setrlimit(RLIMIT_AS, &limit);
    use_blocks(6, 40 * megabyte);
    use_blocks(1, 300 * megabyte);
    std::_Exit(0);
  };
  EXPECT_EXIT(in_a_small_process(), testing::ExitedWithCode(0), "");
}

#endif

TEST(Pool, StaysBoundedOverChangingSizes) {
  pool::trim();
  for (std::size_t bytes = 2000; bytes < 8'000'000; bytes += bytes / 50)
    pool::release(pool::allocate(bytes), bytes);
  EXPECT_LT(pool::cached_bytes(), 40'000'000U);
}

TEST(PoolThreads, StaysBoundedOnAThreadThatOnlyFrees) {
  pool::trim();
  for (int round = 0; round < 200; ++round) {
    Tensor made;
    std::thread([&made] { made = empty({250'000}); }).join();
  }
  EXPECT_LT(pool::cached_bytes(), 40'000'000U);
}

TEST(PoolThreads, ATensorOutlivesTheThreadThatMadeIt) {
  Tensor made;
  std::thread([&made] {
    thread_local Tensor kept;  // destroyed after the thread's cache
    kept = ones({5000});
    made = kept * 2;
  }).join();
  EXPECT_THAT(sum(made), has_values({10'000}));
}

TEST(PoolThreads, BlocksStayApartWhileOthersFreeAndTrim) {
  std::array<std::atomic<char*>, 8> slots{};
  constexpr std::size_t bytes = 3000;
  const auto swap_blocks = [&](char mark) {
    for (std::size_t i = 0; i < 3000; ++i) {
      auto* mine = static_cast<char*>(std::memset(pool::allocate(bytes), mark, bytes));
      if (char* theirs = slots[i % slots.size()].exchange(mine)) {
        EXPECT_EQ(std::count(theirs, theirs + 64, theirs[bytes - 1]), 64);
        pool::release(theirs, bytes);
      }
      if (i % 500 == 0) pool::trim();
    }
  };
  {
    const std::jthread a(swap_blocks, 'a'), b(swap_blocks, 'b'), c(swap_blocks, 'c');
  }
  for (char* block : slots) pool::release(block, bytes);
}

TEST(Pool, RunningOutIsAnError) { EXPECT_FAILS(pool::allocate(std::size_t{1} << 60U), "out of memory"); }

}  // namespace
}  // namespace gradus::test
