// Losses and metrics score the same at any batch size: what one batch of all the samples scores.
#include <gradus/tests/support/files.hpp>
#include <gradus/tests/support/tensors.hpp>
#include <gradus/tests/train/uneven_losses.hpp>

#include <cmath>

namespace gradus::test {
namespace {

class UnevenLosses : public testing::Test {
 protected:
  UnevenLosses() { model.to(DType::f64); }

  nn::Conv1d model{2, 4, 1};
  data::TensorDataset rows = padded_sequences();
  optim::SGD still{model.parameters(), {.lr = 0}};
};

TEST_F(UnevenLosses, ScoreWhatOneBatchOfAllTheRowsScores) {
  for (const auto& [name, loss] : uneven_losses()) {
    const double expected = loss(model(rows.inputs()), rows.targets()).item();
    for (const int64_t batch_size : {1, 3, 4, 11}) {
      SCOPED_TRACE(join(name, " in batches of ", batch_size));
      data::DataLoader loader(rows, {.batch_size = batch_size});
      const train::Record record =
          train::fit(model, still, loader, loss,
                     {.epochs = 1, .validation = &loader, .metrics = {{"same", loss}}})
              .records.at(0);
      EXPECT_NEAR(record.loss, expected, 1e-12);
      EXPECT_NEAR(record.validation_loss.value_or(NAN), expected, 1e-12);
      EXPECT_NEAR(record.metrics.at("same"), expected, 1e-12);
    }
  }
}

TEST_F(UnevenLosses, AreRecordedInFullAcrossAResume) {
  const TemporaryFolder folder;
  for (const auto& [name, loss] : uneven_losses()) {
    train::History history;
    for (const int64_t steps : {2, 4}) {
      data::DataLoader loader(rows, {.batch_size = 3});
      history = train::fit(model, still, loader, loss,
                           {.steps = steps, .checkpoint = folder / name, .resume = true});
    }
    ASSERT_EQ(history.records.size(), 1);
    EXPECT_NEAR(history.records[0].loss, loss(model(rows.inputs()), rows.targets()).item(), 1e-12) << name;
  }
}

TEST_F(UnevenLosses, AreRecordedWithAClosureToo) {
  const nn::CrossEntropyLoss padded({.ignore_index = 0});
  const auto loss = [&](const Tensor& logits, const Tensor& labels) {
    return padded.forward(logits, labels);
  };
  const double expected = loss(model(rows.inputs()), rows.targets()).item();
  optim::LBFGS lbfgs(model.parameters(), {.tolerance_grad = 1e9});  // It never moves.
  data::DataLoader loader(rows, {.batch_size = 4});
  EXPECT_NEAR(train::fit(model, lbfgs, loader, loss, {.epochs = 1}).records.at(0).loss, expected, 1e-9);
}

TEST_F(UnevenLosses, ALoopOverTheRowsStaysAMeanOverThem) {
  const auto by_row = [](const Tensor& logits, const Tensor& labels) {
    Tensor total = zeros({}, DType::f64);
    for (int64_t i = 0; i < logits.size(0); ++i)
      total =
          total + cross_entropy(logits[i].transpose(0, 1), labels[i], {.weight = arange(4, DType::f64) + 1});
    return total / logits.size(0);
  };
  const double expected = by_row(model(rows.inputs()), rows.targets()).item();
  data::DataLoader loader(rows, {.batch_size = 4});
  EXPECT_NEAR(train::evaluate(model, loader, by_row).loss, expected, 1e-12);
  EXPECT_NEAR(train::fit(model, still, loader, by_row, {.epochs = 1}).records.at(0).loss, expected, 1e-12);
}

TEST(IgnoredTargets, AreNaNOnTheirOwnAndAnErrorIfTheyAreAllThatIsEvaluated) {
  const Tensor logits = ones({2, 3}), labels = tensor({-100, -100});
  EXPECT_TRUE(std::isnan(cross_entropy(logits, labels).item()));  // as in PyTorch
  nn::Identity model;
  EXPECT_FAILS(
      train::evaluate(model, data::DataLoader(data::TensorDataset(logits, labels)), nn::CrossEntropyLoss()),
      "ignores every target");
}

TEST(Accuracy, TakesOneLogitClassesOrProbabilities) {
  const Tensor logit = tensor({2.0, -1.0, -3.0, 0.5}), yes = tensor({1.0, 0.0, 0.9, 1.0});
  for (const Tensor& outputs : {logit, logit.unsqueeze(1)}) {
    for (const Tensor& targets : {yes, yes.unsqueeze(1), yes > 0.5, tensor({1, 0, 1, 1})})
      EXPECT_EQ(train::accuracy(outputs, targets).item(), 0.75);
  }
  EXPECT_FAILS(train::accuracy(logit, tensor({1, -1, 1, 1})), "from 0 to 1", "-1");

  const Tensor logits = tensor({{2.0, 0.0}, {0.0, 1.0}, {3.0, 0.0}});
  EXPECT_EQ(train::accuracy(logits, tensor({0, -100, 1})).item(), 0.5);
  EXPECT_EQ(train::Accuracy{.ignore_index = 255}(logits, tensor({0, 255, 1})).item(), 0.5);
  EXPECT_FAILS(train::accuracy(logits, tensor({0, 255, 1})), "Accuracy{.ignore_index = 255}");
  EXPECT_DOUBLE_EQ(train::accuracy(logits, tensor({{0.6, 0.4}, {0.0, 1.0}, {0.2, 0.8}})).item(), 2.0 / 3);
  EXPECT_FAILS(train::accuracy(logits, ones({3, 2})), "sum to 1");
}

TEST_F(UnevenLosses, AccuracyLeavesOutWhatTheLossIgnores) {
  const Tensor real = rows.targets() != 0, right = argmax(model(rows.inputs()), 1) == rows.targets();
  const double expected = sum(real & right).item() / sum(real).item();
  const auto percent = [](const Tensor& logits, const Tensor& labels) {
    return 100 * train::accuracy(logits, labels);
  };
  for (const int64_t batch_size : {1, 4}) {
    const train::Scores scores = train::evaluate(
        model, data::DataLoader(rows, {.batch_size = batch_size}), nn::CrossEntropyLoss({.ignore_index = 0}),
        {.metrics = {{"share", train::accuracy}, {"percent", percent}}});
    EXPECT_NEAR(scores.metrics.at("share"), expected, 1e-12);
    EXPECT_NEAR(scores.metrics.at("percent"), 100 * expected, 1e-10);
  }
}

}  // namespace
}  // namespace gradus::test
