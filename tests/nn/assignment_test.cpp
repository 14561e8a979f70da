#include <gradus/gradus.hpp>
#include <gradus/tests/support/tensors.hpp>

namespace gradus::test {
namespace {

struct Scale : nn::Layer<Scale> {
  Tensor forward(const Tensor& x) const { return x * gain + shift; }
  void members(nn::Visitor& visit) override {
    visit("gain", gain);
    visit("shift", shift);
  }

  Tensor gain = nn::parameter(ones({2})), shift = zeros({2});
};

TEST(Assignment, APlainTensorInAParametersPlaceIsAnError) {
  nn::Linear linear(2, 2), unbiased(2, 2, {.bias = false});
  linear.weight = eye(2);
  EXPECT_FAILS(linear.parameters(), "Linear.weight was assigned a plain tensor", "nn::parameter");
  EXPECT_FAILS(nn::check(linear, ones({2})), "Linear.weight");
  unbiased.bias = zeros({2});
  EXPECT_FAILS(unbiased.parameters(), "Linear.bias was assigned a plain tensor");

  Scale scale;
  const NoGrad guard;
  scale.gain = scale.gain * 0.1;
  EXPECT_FAILS(scale.parameters(), "Scale.gain was assigned a plain tensor");
}

TEST(Assignment, ParametersAndBuffersAreAccepted) {
  Scale scale, tied;
  scale.gain = nn::parameter(scale.gain * 0.1);
  scale.shift = ones({2});
  tied.gain = scale.gain;
  EXPECT_TRUE(tied.parameters().at(0).is_same(scale.parameters().at(0)));
  scale.gain = nn::buffer(ones({2}));
  EXPECT_TRUE(scale.parameters().empty());
  EXPECT_EQ(scale.buffers().size(), 2);
}

TEST(Assignment, ATiedWeightTakesOnePosition) {
  nn::Sequential net(nn::Linear(2, 2), nn::Linear(2, 2));
  net.at<nn::Linear>(1).weight = net.at<nn::Linear>(0).weight;
  EXPECT_EQ(net.parameters().back().position, 2);
}

// NOLINTBEGIN(bugprone-use-after-move)
TEST(MovedFrom, EveryUseOfAContainerIsAnError) {
  nn::Sequential encoder(nn::Linear(2, 2), nn::ReLU());
  const nn::Sequential net(std::move(encoder), nn::Linear(2, 1));
  const char* moved = "Sequential was moved from";
  EXPECT_FAILS(encoder(ones({2})), moved);
  EXPECT_FAILS(encoder.forward(ones({2})), moved);
  EXPECT_FAILS(encoder.parameters(), moved);
  EXPECT_FAILS(encoder.eval(), moved);
  EXPECT_FAILS(encoder.size(), moved);
  EXPECT_FAILS(encoder.begin(), moved);
  EXPECT_FAILS(encoder.push_back(nn::ReLU()), moved);
  EXPECT_FAILS(nn::summary(encoder), moved);
  EXPECT_FAILS(nn::save(encoder, "never_written.safetensors"), moved);
  EXPECT_FAILS(nn::load_state_dict(encoder, {}), moved);
  EXPECT_FAILS(nn::Sequential(nn::ReLU(), std::move(encoder)), moved);

  encoder = nn::Sequential(nn::ReLU());
  EXPECT_THAT(encoder(tensor({-1.0, 2.0})), has_values({0, 2}));

  nn::ModuleList<nn::ReLU> list(2);
  const auto taken = std::move(list);
  EXPECT_FAILS(list.begin(), "ModuleList was moved from");
}

TEST(MovedFrom, AMemberIsNamed) {
  nn::Sequential net(nn::Linear(2, 2), nn::Linear(2, 1));
  const nn::Linear head = std::move(net.at<nn::Linear>(1));
  EXPECT_FAILS(net.state_dict(), "Linear \"1\" was moved from");
  EXPECT_FAILS(net(ones({2})), "was moved from");
}
// NOLINTEND(bugprone-use-after-move)

}  // namespace
}  // namespace gradus::test
