#include <gradus/train/tabular/model.hpp>

#include <gradus/nn/nn.hpp>
#include <gradus/tests/support/files.hpp>
#include <gradus/tests/support/tensors.hpp>

namespace gradus::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using train::Preprocessing;
using train::TabularData;
using train::TabularModel;

class Tabular : public testing::Test {
 protected:
  TabularData read(const std::string& bytes, const train::TabularOptions& options = {},
                   const data::TableOptions& format = {}) const {
    return TabularData::read(folder.write("train.csv", bytes), options, format);
  }
  static TabularModel untrained(const TabularData& data) {
    const auto preprocessing = Preprocessing::fit(data, data.rows);
    return {preprocessing, train::tabular_network(preprocessing, {5})};
  }
  Tensor predict(const TabularModel& model, const std::string& bytes) const {
    return model.predict_file(folder.write("new.csv", bytes)).values;
  }
  template <class Line>
  static std::string lines(std::string text, int count, const Line& line) {
    for (int i = 0; i < count; ++i) text += line(i) + '\n';
    return text;
  }

  const std::string houses = "Floor Area,town,price\n1,Rome,10\n3,Oslo,30\nNA,,20\n100,Bern,1000\n5,Rome,\n";
  TemporaryFolder folder;
};

TEST_F(Tabular, PreprocessingLearnsFromTheGivenRowsAlone) {
  const TabularData data = read(houses);
  EXPECT_THAT(data.rows, ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(data.notes,
              ElementsAre("left out 1 row with a missing target", "column 'Floor Area': 1 missing cell",
                          "column 'town': 1 missing cell"));
  const auto preprocessing = Preprocessing::fit(data, std::vector<int64_t>{0, 1, 2});
  const data::TensorDataset rows = preprocessing.dataset(data.table, data.rows);
  // The area, whether it is missing, Oslo, Rome, and whether the town is missing.
  EXPECT_THAT(
      rows.inputs(),
      is_close(tensor({{-1, 0, 0, 1, 0}, {1, 0, 1, 0, 0}, {0, 1, 0, 0, 1}, {98, 0, 0, 0, 0}}, DType::f32)));
  EXPECT_THAT(rows.targets()[0], has_values({-std::sqrt(1.5)}));
  EXPECT_THAT(preprocessing.decode(rows.targets()), has_values({10, 30, 20, 1000}, Tolerance{.rtol = 1e-6}));
  EXPECT_FAILS(preprocessing.inputs(data.table, std::vector<int64_t>{5}), "no row 5");
}

TEST_F(Tabular, TheTargetDecidesTheTask) {
  const auto with_targets = [&](int different) {
    return lines("x,y\n", 60, [&](int i) { return join(i * i, ',', 9 + i % different); });
  };
  const TabularData classes = read(with_targets(3));
  EXPECT_EQ(classes.task, train::Task::classification);
  EXPECT_THAT(untrained(classes).preprocessing.targets[0].column.categories, ElementsAre("9", "10", "11"));
  EXPECT_EQ(read(with_targets(11)).task, train::Task::regression);
  EXPECT_EQ(read(with_targets(3), {.task = train::Task::regression}).task, train::Task::regression);
  EXPECT_EQ(read(houses, {.targets = {"TOWN"}}).task, train::Task::classification);
  EXPECT_THAT(read(houses, {.targets = {"price", "floor_area"}}).targets, ElementsAre(2, 0));

  EXPECT_FAILS(read(with_targets(1)), "'y' has one value");
  EXPECT_FAILS(read(with_targets(60), {.task = train::Task::classification}), "too many to classify");
  EXPECT_FAILS(read(houses, {.targets = {"town,price"}}), "'town' holds text");
  EXPECT_FAILS(read(houses, {.targets = {"cost"}}), "train.csv: there is no column 'cost'", "'price'");
  EXPECT_FAILS(read(houses, {.targets = {"price"}}, {.ignore = {"3"}}), "both the target and ignored");
  EXPECT_FAILS(read("y\n1\n2\n"), "no column to learn from");
  EXPECT_FAILS(read("a,a,y\n1,2,3\n4,5,6\n"), "both called 'a'");
}

TEST_F(Tabular, ColumnsThatCannotHelpAreLeftOutAndSaidToBe) {
  const TabularData data = read(lines(",name,blank,day,colour,y\n", 30, [](int i) {
    return join(i, ",person", i, ",,", i, i % 2 == 0 ? ",Red," : ",red,", 0.5 * i);
  }));
  EXPECT_THAT(data.features, ElementsAre(3, 4));
  EXPECT_THAT(
      data.notes,
      ElementsAre(HasSubstr("column 1: it numbers the rows"), HasSubstr("'name': most of its texts"),
                  HasSubstr("'blank': it is empty"), HasSubstr("'Red' and 'red' count as different")));
}

TEST_F(Tabular, SplitsShareOutEveryClass) {
  const TabularData data = read(lines("x,y\n", 101, [](int i) {
    return join(i, i == 100 ? ",rare" : i < 20 ? ",a" : ",b");
  }));
  for (const std::uint64_t seed : {0, 1, 2}) {
    const auto parts = train::split_rows(data, {0.8, 0.2}, seed);
    EXPECT_EQ(parts[0].size(), 81);
    EXPECT_EQ(std::ranges::count(parts[0], 100), 1);
    EXPECT_EQ(std::ranges::count_if(parts[1], [](int64_t row) { return row < 20; }), 4);
    std::vector<int64_t> all = parts[0];
    all.insert(all.end(), parts[1].begin(), parts[1].end());
    EXPECT_THAT(all, testing::UnorderedElementsAreArray(data.rows));
  }
  EXPECT_NE(train::split_rows(data, {0.5, 0.5}, 0), train::split_rows(data, {0.5, 0.5}, 1));
  EXPECT_FAILS(train::split_rows(read(houses), {0.8, 0.1, 0.1}, 0), "4 rows are too few");
}

TEST_F(Tabular, ASavedModelFindsItsColumnsHoweverTheyAreLaidOut) {
  const TabularModel trained = untrained(read(houses, {}, {.missing = {"-"}}));
  trained.save(folder / "model");
  const auto model = TabularModel::load(folder / "model");
  const Tensor expected = predict(trained, "Floor Area,town\n2.5,Oslo\nNA,Rome\n");
  for (const char* bytes :
       {"TOWN;extra;floor_area\nOSLO;1;2,5\nRome;oops;-\n", "2.5,Oslo,7\n,Rome,8\n", "2.5\tOslo\n\tRome\n"}) {
    EXPECT_THAT(predict(model, bytes), is_identical(expected)) << bytes;
  }
  EXPECT_THAT(model.predict_row({{"floor area", 2.5}, {"town", "Oslo"}}).values,
              is_close(expected.slice(0, 0, 1), Tolerance{.rtol = 1e-5}));
  EXPECT_THAT(model.predict_row({{"floor area", ""}, {"town", "Lima"}}).notes,
              ElementsAre(HasSubstr("1 missing cell"),
                          HasSubstr("1 cell with text that the model doesn't know, such as 'Lima'")));

  EXPECT_FAILS(predict(model, "town,size\nOslo,1\n"), "new.csv", "needs the column 'Floor Area'",
               "'town', 'size'");
  EXPECT_FAILS(predict(model, "1,2,3,4\n"), "3 columns of training", "got 4");
  EXPECT_FAILS(predict(model, "Floor Area,town\nbig,Oslo\n"), "line 2, column 1", "'big'");
  EXPECT_FAILS(predict(model, "Floor Area,town\n1e300,Oslo\n"), "too far from the training values");
  EXPECT_FAILS(model.predict_row({{"floor area", 1}, {"town", 2}}), "'town' held text");
}

TEST_F(Tabular, AMissingLastCellIsNotTakenForAMissingTargetColumn) {
  const TabularModel model = untrained(read("1.5,2,3\n4.5,5,7\n", {.targets = {"1"}}));
  EXPECT_THAT(predict(model, "2,3\n"), is_identical(predict(model, "9,2,3\n")));
  EXPECT_THAT(model.predict_file(folder.write("new.csv", "b,a\n2,3\n")).notes,
              ElementsAre(HasSubstr("order of training")));
  EXPECT_FAILS(predict(model, "9,2,\n"), "add a header");
}

TEST_F(Tabular, TheFirstFormatVersionAlwaysOpens) {
  const auto model = TabularModel::load(fixture_path("tabular_v1.model"));
  const train::Prediction prediction =
      model.predict_file(folder.write("new.csv", "town,size\nOslo,2.5\nRome,NA\n,9\n"));
  EXPECT_THAT(prediction.values, has_values({0.949333, 0.050667, 0.129951, 0.870049, 0.330696, 0.669304},
                                            Tolerance{.atol = 1e-5}));
  EXPECT_THAT(prediction.labels, ElementsAre("flat", "villa", "villa"));
}

TEST_F(Tabular, WhatTheModelKnowsTellsAHeaderFromARow) {
  const TabularModel words = untrained(read("red,big,yes\nred,small,no\nblue,big,no\n"));
  EXPECT_THAT(predict(words, "red,big\nblue,small\nblue,small\n"), has_shape({3, 2}));
  EXPECT_THAT(predict(words, "colour,size\nblue,small\n"), has_shape({1, 2}));
  const TabularModel years = untrained(read("2019,2020,2021\n1,5,3.5\n4,2,6\n", {}, {.header = true}));
  EXPECT_THAT(predict(years, "2020,2019\n5,1\n"), has_shape({1, 1}));
}

TEST_F(Tabular, ALongTableIsPredictedRowForRow) {
  const TabularModel model = untrained(read(houses));
  const Tensor all =
      predict(model, lines("Floor Area,town\n", 5000, [](int i) { return join(i % 100, ",Oslo"); }));
  EXPECT_THAT(all.slice(0, 4900), is_close(all.slice(0, 0, 100), Tolerance{.rtol = 1e-5}));
}

TEST_F(Tabular, ADamagedModelIsRefusedByName) {
  TabularModel model = untrained(read(houses));
  model.save(folder / "model");
  const auto load_changed = [&](const std::function<void(TensorFile&)>& change) {
    TensorFile file = load_safetensors(folder / "model");
    change(file);
    save_safetensors(file.tensors, folder / "changed", file.metadata);
    TabularModel::load(folder / "changed");
  };
  EXPECT_FAILS(load_changed([](TensorFile& f) { f.metadata = {}; }), "changed: not a model");
  EXPECT_FAILS(load_changed([](TensorFile& f) { f.metadata["gradus_tabular_model"] = "2"; }), "version '2'");
  EXPECT_FAILS(load_changed([](TensorFile& f) { f.metadata["feature.1.scale"] = "0"; }), "feature.1.scale");
  EXPECT_FAILS(load_changed([](TensorFile& f) { f.metadata.erase("target.0.name"); }),
               "lacks its target.0.name");
  EXPECT_FAILS(load_changed([](TensorFile& f) { f.tensors["0.weight"] = ones({1'000'000'000, 0}); }),
               "0.weight");
  EXPECT_FAILS(load_changed([](TensorFile& f) { f.tensors.erase("2.weight"); }), "last layer");
  model.network = nn::Sequential(nn::Linear(6, 1), nn::Tanh());
  EXPECT_FAILS(model.save(folder / "model"), "layer 1 is Tanh");
}

}  // namespace
}  // namespace gradus::test
