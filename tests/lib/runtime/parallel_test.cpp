// Parallel regions: the same bits on any team, and no trace in the caller's settings.
#include <gradus/lib/runtime/parallel.hpp>
#include <gradus/lib/runtime/region.hpp>
#include <gradus/tests/support/tensors.hpp>

#include <atomic>
#include <cfenv>
#include <csignal>
#include <mutex>
#include <set>
#include <thread>

#include <omp.h>

extern "C" int openblas_get_num_threads();

namespace gradus::test {
namespace {

class Parallel : public testing::Test {
 protected:
  void SetUp() override { set_adaptive_threading(false); }
  void TearDown() override {
    detail::region_simulator = nullptr;
    set_adaptive_threading(true);
    set_num_threads(before_);
  }

 private:
  int before_ = get_num_threads();
};

/// Results and gradients of every kind of kernel, each large enough to be spread over threads.
std::vector<Tensor> run_large_ops() {
  manual_seed(0);
  const auto variable = [](const Shape& shape) { return (randn(shape) * 0.1).requires_grad_(); };
  const Tensor x = variable({301, 517}), w = variable({133, 517}), row = variable({517}),
               images = variable({9, 7, 31, 29});
  const Tensor filters = variable({19, 7, 3, 3}), heads = variable({3, 4, 70, 24}),
               w_ih = variable({4 * 48, 29});
  const Tensor w_hh = variable({4 * 48, 48}), labels = randint(517, {301}),
               square_matrix = randn({1030, 1030});
  std::vector<Tensor> results = {
      gelu(x * row),
      sum(x),
      sum(x, 0),
      var(x, 1),
      cumsum(x, 0),
      softmax(x, 0),
      dropout(x),
      rand({300'000}),
      sort(x).values,
      linear(x, w),
      pad(images, {9, 2, 3, 40}, {.mode = PadMode::replicate}),
      linear(embedding(randint(133, {700}), w), w.slice(0, 0, 40)),
      matmul(x.transpose(0, 1), x),
      matmul(square_matrix, square_matrix),
      matmul(x, row),
      matmul(square_matrix, square_matrix.slice(0, 0, 3).transpose(0, 1)),
      matmul(heads, heads.transpose(2, 3)),
      sum(x, 1),
      cumsum(x, 1),
      log_softmax(x, 1),
      cross_entropy(x, labels),
      mse_loss(x, x * row),
      embedding(randint(133, {2000}), w),
      layer_norm(x, {517}, row, row),
      batch_norm(x, {}, {}, row, row, {.training = true}),
      max_pool2d(conv2d(images, filters), 2),
      scaled_dot_product_attention(heads, heads, heads, {.dropout_p = 0.1, .is_causal = true}),
      lstm(images[0], {}, {}, {w_ih, w_hh}).output,
      multinomial(abs(x), 9, true),
      linalg::eigh(square_matrix.slice(0, 0, 200).slice(1, 0, 200)).eigenvectors};
  for (const Tensor& y : results) {
    if (y.requires_grad()) y.backward(randn_like(y));
  }
  for (const Tensor& leaf : {x, w, row, images, filters, heads, w_ih, w_hh}) results.push_back(leaf.grad());
  return results;
}

std::mutex runners_mutex;
std::set<std::thread::id> runners;

/// Passes a region on to the real threads, and notes those that run a piece of it.
void note_runners(const detail::Region& region) {
  detail::region_simulator = nullptr;
  parallel_for(region.pieces, region.work, [&](int64_t piece) {
    region.run(piece);
    const std::lock_guard lock(runners_mutex);
    runners.insert(std::this_thread::get_id());
  });
  detail::region_simulator = note_runners;
}

TEST_F(Parallel, TheThreadCountChangesNoBit) {
  set_num_threads(1);
  const std::vector<Tensor> alone = run_large_ops();
  for (const int count : {2, 3, 12, 64}) {
    set_num_threads(count);
    runners.clear();
    detail::region_simulator = note_runners;
    const std::vector<Tensor> together = run_large_ops();
    detail::region_simulator = nullptr;
    EXPECT_EQ(std::ssize(runners), count) << "every thread takes part, and none is started anew";
    for (std::size_t i = 0; i < alone.size(); ++i) {
      EXPECT_EQ(sum(together[i] != alone[i]).item(), 0) << "result " << i << " on " << count << " threads";
    }
  }
}

TEST_F(Parallel, TheTeamKeepsItsSizeHoweverFewThePieces) {
  set_num_threads(5);
  for (const int64_t pieces : {2, 5, 40}) {
    parallel_for(pieces, parallel_work, [](int64_t) { EXPECT_EQ(omp_get_num_threads(), 5); });
  }
}

TEST_F(Parallel, WorkersRoundAsTheCallerDoesAndThenAsBefore) {
  set_num_threads(3);
  parallel_for(3, parallel_work, [](int64_t) {});  // New threads would inherit the mode.
  std::fesetround(FE_UPWARD);
  parallel_for(3, parallel_work, [](int64_t) { EXPECT_EQ(std::fegetround(), FE_UPWARD); });
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
#pragma omp parallel num_threads(3)
  EXPECT_EQ(std::fegetround(), FE_TONEAREST);
}

TEST_F(Parallel, NoSignalIsCaughtOrBlocked) {
  const auto signal_state = [] {
    sigset_t blocked{};
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    std::vector<std::pair<void (*)(int), int>> state;
    for (int number = 1; number <= SIGSYS; ++number) {
      struct sigaction action{};
      sigaction(number, nullptr, &action);
      state.emplace_back(action.sa_handler, sigismember(&blocked, number));
    }
    return state;
  };
  const auto before = signal_state();
  set_num_threads(2);
  run_large_ops();
  EXPECT_TRUE(signal_state() == before);
}

TEST_F(Parallel, TheCallersSettingsAreLeftAlone) {
  const int original = omp_get_max_threads();
  omp_set_num_threads(5);
  const int blas_threads = openblas_get_num_threads(), rounding = std::fegetround();
  const int dynamic = omp_get_dynamic(), levels = omp_get_max_active_levels();
  set_num_threads(2);
  run_large_ops();
  EXPECT_EQ(omp_get_max_threads(), 5);
  EXPECT_EQ(omp_get_dynamic(), dynamic);
  EXPECT_EQ(omp_get_max_active_levels(), levels);
  EXPECT_EQ(openblas_get_num_threads(), blas_threads);
  EXPECT_EQ(std::fegetround(), rounding);
  const volatile float smallest_normal = std::numeric_limits<float>::min();
  EXPECT_GT(smallest_normal / 4, 0) << "denormals are being flushed";
  omp_set_num_threads(original);
}

TEST_F(Parallel, ALimitIsScopedAndPerThread) {
  set_num_threads(3);
  {
    const ThreadLimit limit(1);
    EXPECT_EQ(get_num_threads(), 1);
    std::thread([] { EXPECT_EQ(get_num_threads(), 3); }).join();
  }
  EXPECT_EQ(get_num_threads(), 3);
  EXPECT_FAILS(set_num_threads(0), "set_num_threads");
  EXPECT_FAILS(ThreadLimit(0), "ThreadLimit");
}

TEST_F(Parallel, ShortRegionsAloneStayOnTheCallingThread) {
  set_num_threads(2);
  set_adaptive_threading(true);
  std::thread([] {  // whose ThreadingPolicy starts afresh
    const auto is_shared = [](int64_t work) {
      std::atomic<bool> shared = false;
      parallel_for(2, work, [&](int64_t) { shared = omp_in_parallel() != 0; });
      return shared.load();
    };
    EXPECT_FALSE(is_shared(parallel_work));
    EXPECT_TRUE(is_shared(100 * parallel_work));
    for (int i = 0; i < 100; ++i) is_shared(parallel_work);
    EXPECT_FALSE(is_shared(parallel_work));
    set_adaptive_threading(false);
    EXPECT_TRUE(is_shared(parallel_work));
  })
      .join();
}

TEST_F(Parallel, EveryPieceRunsOnceAndAnErrorReachesTheCaller) {
  set_num_threads(3);
  std::vector<std::atomic<int>> visits(1001);
  parallel_ranges(std::ssize(visits), parallel_work, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) ++visits[i];
  });
  EXPECT_EQ(std::count(visits.begin(), visits.end(), 1), 1001);
  EXPECT_FAILS(parallel_for(9, parallel_work,
                            [](int64_t piece) {
                              if (piece == 7) fail("piece ", piece);
                            }),
               "piece 7");
}

}  // namespace
}  // namespace gradus::test

// LLVM's OpenMP runtime loses a block of its own for some threads when a team grows, as it does here.
extern "C" const char* __lsan_default_suppressions() { return "leak:libomp.so\n"; }
