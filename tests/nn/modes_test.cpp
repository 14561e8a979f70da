#include <gradus/gradus.hpp>
#include <gradus/tests/support/tensors.hpp>

namespace gradus::test {
namespace {

nn::Sequential nested_dropouts() {
  return nn::Sequential(nn::Dropout(), nn::Sequential(nn::Dropout(), nn::Dropout()));
}

/// "T" or "e" for each module, parents first.
std::string modes_of(nn::Module& model) {
  std::string modes;
  for (const nn::NamedModule& named : model.named_modules()) modes += named.module->is_training() ? 'T' : 'e';
  return modes;
}

std::string modes_in_a_run(nn::Module& model) {
  nn::begin_training(model);
  std::string modes = modes_of(model);
  {
    const nn::EvalGuard validation(model);
    EXPECT_EQ(modes_of(model), std::string(modes.size(), 'e'));
  }
  EXPECT_EQ(modes_of(model), modes);
  nn::end_training(model);
  EXPECT_EQ(modes_of(model), std::string(modes.size(), 'e'));
  return modes;
}

/// The modes hold in a first run, a second, one after a test, and inside another model.
void expect_lasting(nn::Sequential net, const std::string& modes) {
  EXPECT_EQ(modes_in_a_run(net), modes);
  EXPECT_EQ(modes_in_a_run(net), modes);
  net.eval();
  EXPECT_EQ(modes_in_a_run(net), 'T' + modes.substr(1));
  nn::Sequential wrapped(std::move(net), nn::Dropout());
  EXPECT_EQ(modes_in_a_run(wrapped), "TT" + modes.substr(1) + 'T');
  wrapped.train();
  EXPECT_EQ(modes_in_a_run(wrapped), "TTTTTTT");
}

TEST(Modes, EverythingTrainsByDefault) { expect_lasting(nested_dropouts(), "TTTTT"); }

TEST(Modes, APartStaysInEvalMode) {
  nn::Sequential layer = nested_dropouts(), block = nested_dropouts();
  layer.at<nn::Sequential>(1)[0].eval();
  block[1].eval();
  expect_lasting(std::move(layer), "TTTeT");
  expect_lasting(std::move(block), "TTeee");
}

TEST(Modes, OnePartMayTrainAlone) {
  nn::Sequential net = nested_dropouts();
  net.eval();
  net[1].train();
  expect_lasting(std::move(net), "eeTTT");
}

TEST(Modes, TrainTakesBackAPartsEval) {
  nn::Sequential net = nested_dropouts();
  net[0].eval();
  EXPECT_EQ(modes_in_a_run(net), "TeTTT");
  net.eval();
  net[0].train();
  EXPECT_EQ(modes_in_a_run(net), "TTTTT");
}

TEST(Modes, ALayerAddedAfterATestKeepsNothingInEvalMode) {
  nn::Sequential net = nested_dropouts();
  net.eval();
  net.push_back(nn::Dropout());
  EXPECT_EQ(modes_in_a_run(net), "TTTTTT");
}

}  // namespace
}  // namespace gradus::test
