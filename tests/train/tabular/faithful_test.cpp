// A model gives back what the table said: every row, labels as typed, and nothing from a column that didn't
// vary.

#include <gradus/train/tabular/model.hpp>

#include <gradus/tests/support/files.hpp>
#include <gradus/tests/support/tensors.hpp>

namespace gradus::test {
namespace {

class Faithful : public testing::Test {
 protected:
  using Texts = std::vector<std::string>;

  train::TabularData with_labels(const Texts& labels, const train::TabularOptions& options = {},
                                 const data::TableOptions& format = {}) const {
    std::string text = "x,y\n";
    for (std::size_t i = 0; i < 60; ++i) text += join(i * i, ',', labels[i % labels.size()], '\n');
    return train::TabularData::read(folder.write("train.csv", text), options, format);
  }
  static Texts classes(const train::TabularData& data) {
    return train::Preprocessing::fit(data, data.rows).targets[0].column.categories;
  }
  // An untrained model of the first `rows` rows, after a trip through its file.
  train::TabularModel model_of(const std::string& bytes, std::size_t rows) const {
    const auto data = train::TabularData::read(folder.write("train.csv", bytes));
    const auto preprocessing = train::Preprocessing::fit(data, std::span(data.rows).first(rows));
    train::TabularModel{preprocessing, train::tabular_network(preprocessing, {})}.save(folder / "model");
    return train::TabularModel::load(folder / "model");
  }
  train::Prediction predict(const train::TabularModel& model, const std::string& bytes) const {
    return model.predict_file(folder.write("new.csv", bytes));
  }

  TemporaryFolder folder;
};

TEST_F(Faithful, LabelsAreKeptAsTyped) {
  for (const Texts& labels : {Texts{"007", "0042", "042"}, Texts{"-1", "+1"}, Texts{"1", "1.0", "2e1"},
                              Texts{"9007199254740992", "9007199254740993"}, Texts{"YES", "Yes", "yes"}}) {
    EXPECT_EQ(classes(with_labels(labels)), labels);
  }
  EXPECT_EQ(classes(with_labels({"1.10", "1.1"}, {.task = train::Task::classification})),
            (Texts{"1.1", "1.10"}));
  EXPECT_THAT(with_labels({"1", "1.0"}).notes,
              testing::ElementsAre(testing::HasSubstr("count as different")));
}

TEST_F(Faithful, AFewFractionsAreStillQuantities) {
  const train::TabularData data = with_labels({"2.50", "NA", "0.5"});
  EXPECT_EQ(data.task, train::Task::regression);
  EXPECT_EQ(data.table.column("y")[0].item(), 2.5);
  EXPECT_EQ(data.table.column("y")[2].item(), 0.5);
}

TEST_F(Faithful, NAIsAClassOfATargetGivenAsText) {
  const Texts labels{"AS", "EU", "NA", ""};
  EXPECT_EQ(classes(with_labels(labels, {}, {.text = {"y"}})), (Texts{"AS", "EU", "NA"}));
  EXPECT_EQ(classes(with_labels(labels, {}, {.missing = {"NA"}, .text = {"y"}})), (Texts{"AS", "EU"}));
  EXPECT_THAT(with_labels(labels).notes, testing::ElementsAre(testing::HasSubstr("--text")));
}

TEST_F(Faithful, AColumnThatDidNotVaryHasNoEffect) {
  // Each of the middle columns varies only in the last row, which isn't trained on.
  const auto model = model_of(
      "x,fee,town,late,note,gaps,y\n1,500,Oslo,,,7,1.5\n2,500,Oslo,,,,2.5\n3,500,Oslo,,,7,4\n4,9,Rome,1,a,8,"
      "5\n5,9,Rome,2,b,8,5\n",
      3);
  const Tensor values =
      predict(model,
              "x,fee,town,late,note,gaps\n2,500,Oslo,,,7\n2,9000,Lima,40,a,-80\n2,,,,,7\n2,500,Oslo,,,\n")
          .values;
  EXPECT_NEAR(values[1].item(), values[0].item(), 1e-6);
  EXPECT_NEAR(values[2].item(), values[0].item(), 1e-6);
  EXPECT_NE(values[3].item(), values[0].item());  // Whether `gaps` is missing did vary.
}

// The release wrote this model, with --hidden 16, from rows with y = 10 x + sign, a fee of 50000 and the town
// Oslo. The expected values are its predictions for that fee and town.
TEST_F(Faithful, ConstantColumnsAreFoundInAFileThatDoesNotListThem) {
  const auto model = train::TabularModel::load(fixture_path("tabular_v1_constant.model"));
  ASSERT_EQ(model.preprocessing.features[3].scale, 1);
  EXPECT_THAT(predict(model, "x,fee,town,sign\n0.5,52000,Rome,1\n0.5,50000,,-1\n").values,
              has_values({5.966383, 4.009408}, Tolerance{.atol = 1e-4}));
}

TEST_F(Faithful, EveryRowGetsAPrediction) {
  const auto model = model_of("town,a,b,y\nOslo,1,2,3.5\nRome,2,1,4\nBern,3,5,1\n", 3);
  for (const char* bytes : {"Oslo,,\nRome,1,0\nBern,1,0\n", "Oslo,,\n\nRome,1,0\nBern,1,0\n",
                            ",,\nRome,1,0\n,,\n", "town,a,b\n,,\n\"\"\nRome,1,0\n"}) {
    EXPECT_EQ(predict(model, bytes).values.size(0), 3) << bytes;
  }
  EXPECT_THAT(predict(model, "Houses\ntown,a,b\nOslo,1,2\n\nRome,1,0\n").notes,
              testing::ElementsAre("passed over 2 title or empty lines"));
}

TEST_F(Faithful, ARowOfTotalsIsNotLearned) {
  std::string text = "x,y\n";
  for (int i = 1; i <= 20; ++i) text += join(i * i, ',', i, '\n');
  EXPECT_EQ(train::TabularData::read(folder.write("t.csv", text + "2870,210\n")).rows.size(), 20);
  EXPECT_EQ(train::TabularData::read(folder.write("t.csv", text + "2870,211\n")).rows.size(), 21);
}

TEST_F(Faithful, TimeStampsKeepTheirSeconds) {
  const auto data =
      train::TabularData::read(folder.write("t.csv", "t,y\n1700000001,1700000011\n1700000003,1700000013\n"));
  const auto preprocessing = train::Preprocessing::fit(data, data.rows);
  const data::TensorDataset rows = preprocessing.dataset(data.table, data.rows);
  EXPECT_THAT(rows.inputs(), has_values({-1, 1}, exactly));
  EXPECT_THAT(preprocessing.decode(rows.targets()), has_values({1700000011, 1700000013}, exactly));
}

}  // namespace
}  // namespace gradus::test
