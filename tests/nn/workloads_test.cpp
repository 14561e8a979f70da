// The small benchmark models follow PyTorch's loss, and their steady steps stay off the heap.

#include <gradus/apps/bench/call_counter.hpp>
#include <gradus/apps/support/models.hpp>
#include <gradus/tests/nn/formula.hpp>

#include <functional>
#include <memory>
#include <mutex>

namespace gradus::test {
namespace {

struct Workload {
  std::shared_ptr<nn::Module> net;
  Shape inputs, targets;
  int64_t classes = 10;  ///< 0 for a regression.

  [[nodiscard]] std::pair<Tensor, Tensor> batch(int number) const {
    const std::string x = join('x', number), y = join('y', number);
    return {inputs == targets ? noise_indices(x, inputs, classes) : noise(x, inputs, DType::f32),
            classes > 0 ? noise_indices(y, targets, classes) : noise(y, targets, DType::f32)};
  }

  double step(optim::Optimizer& optimizer, const std::pair<Tensor, Tensor>& sample) const {
    const auto& [x, y] = sample;
    optimizer.zero_grad();
    const Tensor output = (*net)(x);
    const Tensor loss = classes > 0 ? cross_entropy(output.flatten(0, -2), y.flatten()) : mse_loss(output, y);
    loss.backward();
    optimizer.step();
    return loss.item();
  }
};

Workload workload(const std::string& name) {
  const auto shared = []<class Net>(Net net) { return std::make_shared<Net>(std::move(net)); };
  if (name == "airfoil") return {shared(nn::Linear(5, 1)), {10, 5}, {10, 1}, 0};
  if (name == "tiny_mlp") return {shared(apps::mlp<nn::Tanh>({5, 64, 64, 1})), {32, 5}, {32, 1}, 0};
  if (name == "mlp") return {shared(apps::mlp({784, 256, 128, 10})), {64, 784}, {64}};
  if (name == "cnn") return {shared(apps::cnn()), {64, 1, 28, 28}, {64}};
  if (name == "lstm") return {shared(apps::SequenceModel(32, 128, 10)), {32, 50, 32}, {32}};
  return {shared(apps::Gpt()), {12, 64}, {12, 64}, 65};
}

std::string workload_name(const testing::TestParamInfo<std::string>& info) { return info.param; }

using Training = testing::TestWithParam<std::string>;

TEST_P(Training, FollowsPyTorchsLossForTwentySteps) {
  const Workload task = workload(GetParam());
  fill_state(*task.net);
  optim::Adam adam(task.net->parameters(), {.lr = 1e-4});
  std::vector<double> losses(20);
  for (int step = 0; step < 20; ++step) losses[step] = task.step(adam, task.batch(step % 16));
  EXPECT_THAT(tensor(losses), is_close(fixture("workloads").tensors.at(GetParam()), Tolerance{.atol = 1e-4}));
}

INSTANTIATE_TEST_SUITE_P(Workloads, Training, testing::Values("mlp", "cnn", "lstm", "gpt"), workload_name);

class SteadyState : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (!bench::counts_calls) GTEST_SKIP() << "malloc cannot be counted here";
  }

  /// The heap calls and the locks of two runs, after three to warm up.
  static std::pair<long, long> calls_of(const std::function<void()>& run) {
    for (int i = 0; i < 3; ++i) run();
    const long heap = bench::heap_calls, locks = bench::own_lock_calls;
    for (int i = 0; i < 2; ++i) run();
    return {bench::heap_calls - heap, bench::own_lock_calls - locks};
  }

  Workload task_ = workload(GetParam());
  ThreadLimit limit_{1};
};

TEST_P(SteadyState, TheCountersCount) {
  std::mutex mutex;
  EXPECT_THAT(calls_of([&] {
                const std::scoped_lock lock(mutex);
                EXPECT_FALSE(task_.net->parameters().empty());
              }),
              testing::Pair(testing::Gt(0), testing::Gt(0)));
}

TEST_P(SteadyState, ATrainingStepNeverReachesTheHeap) {
  optim::Adam adam(task_.net->parameters());
  const auto sample = task_.batch(0);
  EXPECT_EQ(calls_of([&] { task_.step(adam, sample); }).first, 0);
}

TEST_P(SteadyState, InferenceOnOneSampleTakesNoHeapAndNoLock) {
  task_.net->eval();
  const NoGrad guard;
  const Tensor x = task_.batch(0).first.slice(0, 0, 1);
  EXPECT_THAT(calls_of([&] { (*task_.net)(x); }), testing::Pair(0, 0));
}

INSTANTIATE_TEST_SUITE_P(Workloads, SteadyState,
                         testing::Values("airfoil", "tiny_mlp", "mlp", "cnn", "lstm", "gpt"), workload_name);

}  // namespace
}  // namespace gradus::test
