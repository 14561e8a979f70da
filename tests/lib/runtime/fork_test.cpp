// A forked child can go on using gradus, whatever its parent's threads were doing.
#include <gradus/lib/runtime/system.hpp>
#include <gradus/optim/catalogue.hpp>
#include <gradus/tests/support/files.hpp>
#include <gradus/tests/support/tensors.hpp>

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <functional>
#include <thread>

namespace gradus::test {
namespace {

/// Whether `check` returns true in a forked child. One that hangs is ended by an alarm.
bool holds_in_a_child(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(check() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

TEST(Fork, AChildComputesTheSameWithAnyThreadCount) {
  const int before = get_num_threads();
  set_num_threads(2);
  set_adaptive_threading(false);
  const Tensor x = randn({200, 200}), product = matmul(x, x), solution = linalg::solve(x, x);
  const auto is_the_same = [&] {
    return sum(matmul(x, x) != product).item() == 0 && sum(linalg::solve(x, x) != solution).item() == 0;
  };
  for (const int count : {1, 2, 7}) {
    EXPECT_TRUE(holds_in_a_child([&] {
      set_num_threads(count);
      return is_the_same() && holds_in_a_child(is_the_same);
    })) << count;
  }
  EXPECT_EQ(get_num_threads(), 2);
  set_adaptive_threading(true);
  set_num_threads(before);
}

TEST(Fork, AChildFindsNoLockTaken) {
  const TemporaryFolder folder;
  const auto take_every_lock = [&] {
    const ThreadLimit alone(1);
    const Tensor x = randn({40, 40}, DType::f64);
    static_cast<void>(linalg::solve(x, x));
    static_cast<void>(optim::catalogue());
    pool::trim();
    write_file(folder / "shared", "bytes");
    return true;
  };
  take_every_lock();
  const std::jthread rival([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) take_every_lock();
  });
  for (int i = 0; i < 20; ++i) ASSERT_TRUE(holds_in_a_child(take_every_lock));
}

TEST(Fork, WaitsForTheGlobalLock) {
  std::atomic<bool> is_taken = false, is_done = false;
  const std::jthread holder([&] {
    const os::GlobalLock lock;
    is_taken = true;
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
    is_done = true;
  });
  while (!is_taken) std::this_thread::yield();
  EXPECT_TRUE(holds_in_a_child([&] {
    const os::GlobalLock lock;
    return is_done.load();
  }));
}

}  // namespace
}  // namespace gradus::test
