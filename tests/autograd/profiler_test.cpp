// The Profiler's rows, counts and trace. No test here asserts how long anything takes.
#include <gradus/tests/support/files.hpp>
#include <gradus/tests/support/tensors.hpp>

#include <gradus/gradus.hpp>

#include <nlohmann/json.hpp>

#include <fstream>
#include <thread>

namespace gradus::test {
namespace {

Profiler::Row row_of(const Profiler& profiler, const std::string& layer, const std::string& op) {
  for (const Profiler::Row& row : profiler.rows()) {
    if (row.layer == layer && row.op == op) return row;
  }
  ADD_FAILURE() << "no row for " << layer << ' ' << op << " in\n" << profiler;
  return {};
}

TEST(Profiler, CountsCallsAndFlopsByLayerAndPhase) {
  nn::Sequential net{nn::Conv2d(2, 4, 3), nn::ReLU(), nn::Flatten(), nn::Sequential{nn::Linear(36, 5)}};
  optim::SGD sgd(net.parameters());
  const Tensor x = randn({8, 2, 5, 5}), y = randint(5, {8});
  const Profiler profiler;
  for (int step = 0; step < 3; ++step) sgd.step([&] { return cross_entropy(net(x), y); });

  const Profiler::Row conv = row_of(profiler, "Sequential.0", "conv2d");
  EXPECT_EQ(conv.forward.calls, 3);
  EXPECT_EQ(conv.backward.calls, 3);
  EXPECT_EQ(conv.forward.flops, 3 * 2 * (8 * 4 * 3 * 3) * (2 * 3 * 3));
  EXPECT_EQ(conv.backward.flops, conv.forward.flops);  // The images need no gradient.
  const Profiler::Row linear = row_of(profiler, "Sequential.3.0", "linear");
  EXPECT_EQ(linear.forward.flops, 3 * 2 * 8 * 36 * 5);
  EXPECT_EQ(linear.backward.flops, 2 * linear.forward.flops);
  EXPECT_EQ(row_of(profiler, "", "optimizer.step").forward.calls, 3);
  EXPECT_THAT(profiler.table(),
              testing::AllOf(testing::HasSubstr("Sequential.3.0  linear"), testing::HasSubstr("GFLOP/s")));
}

TEST(Profiler, FollowsOneThreadAndOutlivesErrors) {
  nn::Linear layer(2, 2);
  const Profiler profiler;
  EXPECT_FAILS(Profiler(), "already");
  EXPECT_FAILS(layer(ones({3})), "Linear");
  std::thread([] { (void)exp(ones({2})); }).join();
  {
    const Profiler::Scope scope("mine");
    (void)cos(ones({2}));
  }
  (void)sin(ones({2}));
  EXPECT_EQ(row_of(profiler, "", "sin").forward.calls, 1);
  EXPECT_EQ(row_of(profiler, "", "mine").forward.calls, 1);
  for (const Profiler::Row& row : profiler.rows())
    EXPECT_THAT(row.op, testing::Not(testing::AnyOf("exp", "cos")));
}

TEST(Profiler, WritesATraceInWhichOpsLieInsideTheirLayers) {
  const TemporaryFolder folder;
  const std::string path = folder / "trace.json", awkward = "a \"name\"\n";
  nn::Linear layer(2, 2);
  const Profiler profiler;
  sum(layer(ones({2}))).backward();
  {
    const Profiler::Scope scope(awkward.c_str());
  }
  profiler.export_chrome_trace(path);

  const nlohmann::json trace = nlohmann::json::parse(std::ifstream(path));
  std::map<std::string, std::pair<double, double>> spans;
  for (const nlohmann::json& event : trace.at("traceEvents")) {
    const double start = event.at("ts"), length = event.at("dur");
    spans[join(event.at("cat").get<std::string>(), ' ', event.at("name").get<std::string>())] = {
        start, start + length};
  }
  EXPECT_LE(spans.at("layer Linear").first, spans.at("forward linear").first);
  EXPECT_GE(spans.at("layer Linear").second, spans.at("forward linear").second);
  EXPECT_GE(spans.at("backward linear").first, spans.at("backward sum").first);
  EXPECT_TRUE(spans.contains("forward " + awkward));
}

}  // namespace
}  // namespace gradus::test
