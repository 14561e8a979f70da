#include <gradus/apps/support/models.hpp>
#include <gradus/tests/nn/formula.hpp>

#include <atomic>
#include <memory>
#include <mutex>
#include <thread>

namespace gradus::test {
namespace {

/// Every fused kernel, dropout and running statistics, for inputs [N, 2, 8].
nn::Sequential mixed_model() {
  return nn::Sequential(nn::Conv1d(2, 5, 3, {.padding = 1}), nn::ReLU(), nn::MaxPool1d(2), nn::BatchNorm1d(5),
                        nn::TransformerEncoderLayer(4, 2, {.dim_feedforward = 7, .batch_first = true}),
                        apps::SequenceModel(4, 6, 1));
}

void train_one_step(nn::Sequential& net, optim::Optimizer& optimizer) {
  optimizer.zero_grad();
  mse_loss(net(randn({6, 2, 8})), randn({6, 1})).backward();
  optimizer.step();
}

/// Runs `work(0)`, `work(1)`, ... at once, each on one thread alone.
void in_threads(int count, const std::function<void(int)>& work) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) {
    threads.emplace_back([&, i] {
      const ThreadLimit limit(1);
      work(i);
    });
  }
}

TEST(ModelThreads, SeparateModelsTrainAsTheyWouldAlone) {
  const auto trained = [](int seed) {
    manual_seed(seed);
    nn::Sequential net = mixed_model();
    optim::Adam adam(net.parameters());
    for (int step = 0; step < 30; ++step) train_one_step(net, adam);
    return net.state_dict();
  };
  std::vector<StateDict> together(3);
  in_threads(3, [&](int i) { together[i] = trained(i); });
  for (int i = 0; i < 3; ++i) {
    for (const auto& [name, alone] : trained(i))
      EXPECT_THAT(together[i].at(name), is_identical(alone)) << name;
  }
}

TEST(ModelThreads, OneModelServesSeveralWithOrWithoutNoGrad) {
  nn::Sequential net = mixed_model();
  net.eval();
  const Tensor inputs = randn({4, 1, 2, 8});
  std::vector<Tensor> expected(4);
  for (int i = 0; i < 4; ++i) expected[i] = net(inputs[i]).detach();
  in_threads(4, [&, &shared = std::as_const(net)](int i) {
    const GradMode mode(i % 2 == 0);
    for (int call = 0; call < 100; ++call) ASSERT_THAT(shared(inputs[i]), is_identical(expected[i]));
    EXPECT_FAILS(shared(ones({1, 3, 8})), "Sequential.0 (Conv1d)");
  });
}

// The pattern of docs/threads.md.
TEST(ModelThreads, AReaderSeesOnlyWholeSnapshots) {
  struct Snapshot {
    nn::Sequential net = mixed_model();
    Tensor answer;
  };
  const Tensor question = randn({1, 2, 8});
  std::mutex mutex;
  std::shared_ptr<const Snapshot> latest;
  std::atomic<bool> done = false;
  std::atomic<int> served = 0;

  const auto train = [&] {
    nn::Sequential net = mixed_model();
    optim::Adam adam(net.parameters(), {.lr = 0.01});
    for (int step = 0; step < 30 || served < 30; ++step) {
      train_one_step(net, adam);
      auto snapshot = std::make_shared<Snapshot>();
      nn::copy_state(snapshot->net, net);
      snapshot->net.eval();
      net.eval();
      snapshot->answer = net(question).detach();
      net.train();
      const std::scoped_lock lock(mutex);
      latest = std::move(snapshot);
    }
    done = true;
  };
  const auto serve = [&] {
    const NoGrad guard;
    while (!done) {
      const auto snapshot = [&] {
        const std::scoped_lock lock(mutex);
        return latest;
      }();
      if (!snapshot) continue;
      EXPECT_THAT(snapshot->net(question), is_identical(snapshot->answer));
      ++served;
    }
  };
  in_threads(2, [&](int i) { i == 0 ? train() : serve(); });
}

}  // namespace
}  // namespace gradus::test
