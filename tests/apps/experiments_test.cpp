#include <algorithm>

#include <gradus/apps/experiments/airfoil.hpp>
#include <gradus/apps/experiments/experiment.hpp>
#include <gradus/gradus.hpp>
#include <gradus/tests/support/files.hpp>
#include <gradus/tests/support/tensors.hpp>

namespace gradus::apps {
namespace {

using test::is_close;

Outcome outcome_of(const std::string& name, const Conditions& conditions = {}) {
  for (const Experiment& experiment : all_experiments()) {
    if (experiment.name == name) return experiment.run(conditions);
  }
  fail("no experiment ", name);
}

std::vector<double> column_of(const Outcome& outcome, std::size_t column) {
  std::vector<double> values;
  values.reserve(outcome.values.rows.size());
  for (const auto& row : outcome.values.rows) values.push_back(std::stod(row[column]));
  return values;
}

/// The rows of a reference file by their first cell.
std::map<std::string, std::vector<std::vector<double>>> reference_rows(const std::string& file) {
  const data::Table table = data::read_table(fixture_path(file), {.dtype = DType::f64});
  std::map<std::string, std::vector<std::vector<double>>> rows;
  for (int64_t row = 0; row < table.rows(); ++row) {
    const auto name = static_cast<std::size_t>(table.values[row][0].item());
    rows[table.columns[0].categories[name]].push_back(table.values[row].slice(0, 1).to_vector<double>());
  }
  return rows;
}

TEST(Paths, MatchTheReference) {
  const auto reference = reference_rows("paths.csv");
  ASSERT_GE(reference.size(), 10);
  for (const auto& [name, points] : reference) {
    const Outcome outcome = outcome_of(name);
    const auto x1 = column_of(outcome, 1), x2 = column_of(outcome, 2);
    EXPECT_EQ(outcome.updates, points.back()[0]) << name;
    for (const auto& point : points) {
      const auto step = static_cast<std::size_t>(point[0]);
      EXPECT_NEAR(x1.at(step), point[1], 1e-9) << name << ", step " << step;
      EXPECT_NEAR(x2.at(step), point[2], 1e-9) << name << ", step " << step;
    }
  }
}

TEST(Paths, NewtonTakesOneStep) {
  const Outcome outcome = outcome_of("newton-valley");
  EXPECT_EQ(outcome.updates, 1);
  EXPECT_NEAR(std::hypot(outcome.end->x1, outcome.end->x2), 0, 1e-12);
}

TEST(Paths, WithNoiseBehaveAsDescribed) {
  // On the bowl at lr 0.2, x = 0.6 x - 0.2 noise settles at a deviation of 0.2 / sqrt(1 - 0.36) of the
  // noise's.
  constexpr int seeds = 200;
  double sgd = 0, minibatch = 0;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    sgd += *outcome_of("sgd-bowl", {seed, {}}).loss / (2 * seeds);
    minibatch += *outcome_of("minibatch-bowl", {seed, {}}).loss / (2 * seeds);
  }
  EXPECT_NEAR(std::sqrt(sgd), 0.25 * 0.3, 0.009);
  EXPECT_NEAR(std::sqrt(minibatch), 0.25 * 0.1, 0.003);

  const auto zigzag = column_of(outcome_of("valley-zigzag"), 2);
  for (int step = 0; step < 4; ++step) EXPECT_LT(zigzag[step] * zigzag[step + 1], 0);
  EXPECT_NEAR(outcome_of("valley-slow").end->x1, -2.21, 0.25);

  const Outcome diverged = outcome_of("valley-diverge");
  EXPECT_NEAR(column_of(diverged, 2)[20] / column_of(diverged, 2)[19], -2.2, 1e-6);
  EXPECT_LT(*diverged.plot.y.max - *diverged.plot.y.min, 30);
}

TEST(MovingAverages, FollowTheClosedForm) {
  for (const auto& [name, beta] :
       {std::pair{"ema-0.5", 0.5}, {"ema-0.9", 0.9}, {"ema-0.95", 0.95}, {"ema-0.95-corrected", 0.95}}) {
    const Outcome outcome = outcome_of(name);
    const auto y = column_of(outcome, 1), average = column_of(outcome, 2);
    ASSERT_EQ(y.size(), 200);
    for (const int t : {0, 1, 50, 199}) {
      double expected = 0;
      for (int i = 0; i <= t; ++i) expected += (1 - beta) * std::pow(beta, t - i) * y[i];
      if (std::string(name).ends_with("corrected")) expected /= 1 - std::pow(beta, t + 1);
      EXPECT_NEAR(average[t], expected, 1e-8) << name;
    }
  }
}

TEST(AirfoilRuns, FollowPyTorchForAnEpoch) {
  auto reference = test::fixture("airfoil_curves").tensors;
  const Airfoil airfoil(reference.at("sixteenths").to(DType::f64) / 16);
  ASSERT_EQ(airfoil_runs().size(), 18);
  for (AirfoilRun run : airfoil_runs()) {
    nn::Linear model(5, 1);
    model.weight.set_data(reference.at("weight").clone());
    model.bias.set_data(reference.at("bias").clone());
    run.epochs = 1;
    EXPECT_THAT(tensor(fit_airfoil(run, airfoil, model, {}).losses), is_close(reference.at(run.name)))
        << run.name;
  }
}

TEST(AirfoilRuns, HaveMediansInPyTorchsRanges) {
  const auto file = data_set_path("airfoil_self_noise.dat");
  if (!file) GTEST_SKIP() << "needs the airfoil file: make data";
  const Airfoil airfoil = load_airfoil(file);
  EXPECT_NEAR(airfoil.optimum, 0.483376, 1e-6);

  const auto ranges = reference_rows("airfoil-losses.csv");
  for (const AirfoilRun& run : airfoil_runs()) {
    std::vector<double> losses;
    for (std::uint64_t seed = 0; seed < 30; ++seed) {
      manual_seed(seed);
      nn::Linear model(5, 1);
      losses.push_back(fit_airfoil(run, airfoil, model, seed).losses.back());
    }
    std::ranges::sort(losses);
    const double median = (losses[14] + losses[15]) / 2;
    EXPECT_GE(median, ranges.at(run.name)[0][0]) << run.name;
    EXPECT_LE(median, ranges.at(run.name)[0][2]) << run.name;
  }
}

TEST(AirfoilStandIn, HasTheRealMomentsAndOptimum) {
  const Tensor moments =
      data::read_table(fixture_path("airfoil-moments.csv"), {.header = false, .skip = 1, .dtype = DType::f64})
          .values;
  const Airfoil airfoil = airfoil_stand_in();
  const Tensor rows = cat({airfoil.features, airfoil.labels}, 1), centred = rows - mean(rows, {0});
  EXPECT_THAT(rows, test::has_shape({1500, 6}));
  EXPECT_THAT(mean(rows, {0}), is_close(moments[0]));
  EXPECT_THAT(matmul(centred.transpose(0, 1), centred) / 1500, is_close(moments.slice(0, 1)));
  EXPECT_NEAR(airfoil.optimum, 0.483376, 1e-6);
  EXPECT_NEAR(airfoil.label_variance, 0.9865, 1e-4);
}

}  // namespace
}  // namespace gradus::apps
