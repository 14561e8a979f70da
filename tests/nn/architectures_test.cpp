// Narrow versions of the benchmark's real architectures, against tests/fixtures/architectures.py.

#include <gradus/apps/bench/models/flops.hpp>
#include <gradus/tests/nn/formula.hpp>

#include <functional>

namespace gradus::test {
namespace {

/// Makes a batch's inputs or targets from their name.
using NamedBatch = std::function<Tensor(const std::string&)>;

NamedBatch real_batches(const Shape& shape) {
  return [=](const std::string& name) { return noise(name, shape, DType::f32); };
}

NamedBatch class_batches(const Shape& shape, int64_t classes) {
  return [=](const std::string& name) { return noise_indices(name, shape, classes); };
}

/// The loss of 20 AdamW steps over four batches, and then in eval mode on a fifth.
void expect_pytorchs_losses(const std::string& name, nn::Module& net, const NamedBatch& inputs,
                            const NamedBatch& targets) {
  const auto loss_on = [&](int batch) {
    return cross_entropy(net(inputs(join('x', batch))).flatten(0, -2), targets(join('y', batch)).flatten());
  };
  fill_state(net);
  optim::AdamW adamw(net.parameters(), {.lr = 1e-4});
  std::vector<double> losses;
  for (int step = 0; step < 20; ++step) {
    adamw.zero_grad();
    const Tensor loss = loss_on(step % 4);
    loss.backward();
    adamw.step();
    losses.push_back(loss.item());
  }
  net.eval();
  losses.push_back(loss_on(4).item());
  EXPECT_THAT(tensor(losses), is_close(fixture("architectures").tensors.at(name), Tolerance{.atol = 1e-4}));
}

TEST(Architectures, ResNetFollowsPyTorchsLoss) {
  bench::ResNet net({.blocks = {1, 2, 1, 1}, .width = 4, .classes = 10});
  expect_pytorchs_losses("resnet", net, real_batches({4, 3, 64, 64}), class_batches({4}, 10));
}

TEST(Architectures, EfficientNetFollowsPyTorchsLoss) {
  bench::EfficientNet net({.stem = 4,
                           .stages = {{{1, 3, 1, 4, 1},
                                       {6, 3, 2, 4, 1},
                                       {6, 5, 2, 6, 2},
                                       {6, 3, 2, 8, 1},
                                       {6, 5, 1, 8, 1},
                                       {6, 5, 2, 10, 1},
                                       {6, 3, 1, 12, 1}}},
                           .head = 24,
                           .classes = 10});
  expect_pytorchs_losses("mobile", net, real_batches({4, 3, 64, 64}), class_batches({4}, 10));
}

TEST(Architectures, DecoderFollowsPyTorchsLoss) {
  bench::Decoder net({.vocabulary = 50, .width = 24, .heads = 3, .hidden = 64, .blocks = 2});
  expect_pytorchs_losses("decoder", net, class_batches({2, 20}, 50), class_batches({2, 20}, 50));
}

TEST(Architectures, GraphNetworkFollowsPyTorchsLoss) {
  bench::GraphNetwork net(noise_indices("edges", {2, 150}, 60), {.features = 5, .width = 12});
  expect_pytorchs_losses("graph", net, real_batches({60, 5}), class_batches({60}, 10));
}

TEST(Architectures, FullSizesHaveTheFlopsThatPyTorchCounts) {
  const Tensor flops =
      tensor(std::vector{bench::multiply_adds(bench::ResNetOptions(), 224).forward_flops(),
                         bench::multiply_adds(bench::EfficientNetOptions(), 224).forward_flops(),
                         bench::multiply_adds(bench::DecoderOptions(), 512).forward_flops(),
                         bench::multiply_adds(bench::GraphNetworkOptions()).forward_flops()});
  EXPECT_THAT(flops, is_identical(fixture("architectures").tensors.at("flops")));
}

}  // namespace
}  // namespace gradus::test
