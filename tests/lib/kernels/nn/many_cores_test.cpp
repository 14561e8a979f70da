// The kernels whose cuts follow the shape or the thread count: enough pieces for many cores, the same bits on
// any number of them, and the results of their definitions.
#include <gradus/lib/kernels/tuning.hpp>
#include <gradus/lib/runtime/region.hpp>
#include <gradus/tests/support/tensors.hpp>

#include <functional>

namespace gradus::test {
namespace {

using OpOfOneInput = std::function<Tensor(const Tensor&)>;

int64_t pieces_of_heaviest = 0, heaviest_work = 0;

/// Runs the pieces backwards, so that no result can rely on their order.
void note_heaviest_region(const detail::Region& region) {
  if (region.work >= heaviest_work) {
    heaviest_work = region.work;
    pieces_of_heaviest = region.pieces;
  }
  const ThreadLimit alone(1);
  for (int64_t piece = region.pieces - 1; piece >= 0; --piece) region.run(piece);
}

class ManyCores : public testing::Test {
 protected:
  void SetUp() override {
    manual_seed(0);
    set_adaptive_threading(false);
    detail::region_simulator = note_heaviest_region;
  }
  void TearDown() override {
    detail::region_simulator = nullptr;
    set_adaptive_threading(true);
    set_num_threads(before_);
  }

  struct Outcome {
    Tensor value, gradient;
    int64_t forward_pieces, backward_pieces;
  };

  static Outcome run(const OpOfOneInput& op, const Tensor& at, int threads) {
    set_num_threads(threads);
    const Tensor x = at.detach().requires_grad_();
    heaviest_work = pieces_of_heaviest = 0;
    const Tensor y = op(x);
    const int64_t forward_pieces = pieces_of_heaviest;
    const Tensor weights = cos(arange(y.numel(), DType::f32)).reshape(y.shape()).to(y.dtype());
    heaviest_work = pieces_of_heaviest = 0;
    const Tensor gradient = autograd::grad(y, {x}, {.grad_output = weights})[0];
    return {y.detach(), gradient, forward_pieces, pieces_of_heaviest};
  }

  /// On 64 threads, the heaviest region of each pass has at least that many pieces.
  static void expect_pieces(const OpOfOneInput& op, const Tensor& x, int64_t least) {
    const Outcome alone = run(op, x, 1);
    for (const int threads : {3, 64}) {
      const Outcome together = run(op, x, threads);
      EXPECT_EQ(sum(together.value != alone.value).item(), 0) << threads << " threads";
      EXPECT_EQ(sum(together.gradient != alone.gradient).item(), 0) << threads << " threads";
      if (threads < 64) continue;
      EXPECT_GE(together.forward_pieces, least);
      EXPECT_GE(together.backward_pieces, least);
    }
  }

  /// `definition` gets doubles.
  static void expect_same(const OpOfOneInput& op, const OpOfOneInput& definition, const Tensor& x) {
    const Outcome actual = run(op, x, 5), expected = run(definition, x.to(DType::f64), 1);
    const Tolerance tolerance{.rtol = 1e-5, .atol = 1e-5};
    EXPECT_THAT(actual.value, is_close(expected.value.to(DType::f32), tolerance));
    EXPECT_THAT(actual.gradient, is_close(expected.gradient.to(DType::f32), tolerance));
  }

 private:
  int before_ = get_num_threads();
};

TEST_F(ManyCores, AttentionCutsFewHeadsIntoParts) {
  for (const bool is_causal : {false, true}) {
    const auto attend = [=](const Tensor& x) {
      return scaled_dot_product_attention(x[0], x[1], x[2], {.is_causal = is_causal});
    };
    expect_pieces(attend, randn({3, 2, 6, 512, 8}), 48);
  }
}

TEST_F(ManyCores, AttentionsPartsAddUp) {
  for (const bool is_causal : {false, true}) {
    for (const int64_t keys : {100, 330, 400}) {
      const auto attend = [=](bool fused, const Tensor& x) {
        const Tensor q = x[0].slice(2, 0, 330), k = x[1].slice(2, 0, keys),
                     v = x[2].slice(2, 0, keys).slice(3, 0, 5);
        if (fused) return scaled_dot_product_attention(q, k, v, {.is_causal = is_causal});
        return matmul(ops::attention_weights(q, k, {.is_causal = is_causal}), v);
      };
      expect_same(std::bind_front(attend, true), std::bind_front(attend, false), randn({3, 1, 2, 400, 8}));
    }
  }
}

TEST_F(ManyCores, RowsAreGatheredAndScatteredByEveryThread) {
  const Tensor edges = randint(1000, {2, 20'000});
  const auto pass_messages = [&](const Tensor& x) {
    const Tensor messages = index_select(x, 0, edges[0]);
    return scatter_add(zeros_like(x), 0, edges[1].unsqueeze(1).expand(messages.shape()), messages);
  };
  expect_pieces(pass_messages, randn({1000, 20}), 64);
}

TEST_F(ManyCores, RowsTooManyForTheCacheAreStreamed) {
  const Tensor index = randint(50, {tuning::streamed_bytes / 256 + 3}),
               table = arange(50 * 64, DType::f32).reshape({50, 64});
  const Tensor expected = (index * 64).to(DType::f32).unsqueeze(1) + arange(64, DType::f32);
  EXPECT_EQ(any(index_select(table, 0, index) != expected).item(), 0);
}

TEST_F(ManyCores, ScatterTakesFewerRowsThanThreadsAndRefusesABadIndex) {
  set_num_threads(64);
  const Tensor index = randint(3, {20'000, 1}), source = ones({20'000, 8});
  const Tensor counts = sum(index == arange(3), 0).unsqueeze(1).expand({3, 8}).to(DType::f32);
  EXPECT_THAT(scatter_add(zeros({3, 8}), 0, index.expand({20'000, 8}), source), is_identical(counts));
  index[12'345].fill_(-1);
  EXPECT_FAILS(scatter_add(zeros({3, 8}), 0, index.expand({20'000, 8}), source), "scatter_add", "got -1");
}

TEST_F(ManyCores, NormsHaveAPieceForEachCore) {
  const auto by_channel = [](const Tensor& x) {
    return batch_norm(x, {}, {}, {}, {}, {.training = true}, NormActivation::silu);
  };
  expect_pieces(by_channel, randn({2, 60, 60, 41}).permute({0, 3, 1, 2}), 64);
  expect_pieces(by_channel, randn({2, 41, 60, 60}), 64);
  expect_pieces([](const Tensor& x) { return layer_norm(x, {131}); }, randn({1030, 131}), 64);
}

TEST_F(ManyCores, AShortSumIsCutAcrossItsColumns) {
  const Tensor x = randn({700, 515});
  const auto column_sums = [](const Tensor& z) { return sum(z, 0); };
  expect_pieces(column_sums, x, 16);
}

TEST_F(ManyCores, CrossEntropyIsLogSoftmaxAndAPick) {
  const Tensor labels = randint(301, {4, 70});
  labels[1].fill_(-100);
  const auto fused = [&](const Tensor& x) {
    return cross_entropy(x, labels, {.reduction = Reduction::none});
  };
  const auto composed = [&](const Tensor& x) {
    return nll_loss(log_softmax(x, 1), labels, {.reduction = Reduction::none});
  };
  for (const Tensor& x : {randn({4, 70, 301}).transpose(1, 2), randn({4, 301, 70})}) {
    expect_same(fused, composed, x);
    expect_pieces(fused, x, 4);
  }
}

}  // namespace
}  // namespace gradus::test
