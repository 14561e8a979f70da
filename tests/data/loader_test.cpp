#include <gradus/data/data.hpp>

#include <atomic>
#include <thread>

#include <gradus/tests/support/tensors.hpp>

namespace gradus::test {
namespace {

using data::DataLoader;
using testing::ElementsAre;
using testing::UnorderedElementsAreArray;
using Batches = std::vector<std::vector<double>>;

data::TensorDataset counting(int64_t size) { return {arange(size, DType::f64), 10 * arange(size)}; }

// Each input is its index and a random fraction.
data::Transformed jittered(int64_t size) {
  return {counting(size), [](data::Sample sample) {
            sample.input += rand({}, DType::f64);
            return sample;
          }};
}

Batches one_epoch(DataLoader& loader) {
  Batches batches;
  for (const auto& [inputs, targets] : loader) batches.push_back(inputs.to_vector<double>());
  return batches;
}

std::vector<double> joined(const Batches& batches) {
  std::vector<double> all;
  for (const auto& batch : batches) all.insert(all.end(), batch.begin(), batch.end());
  return all;
}

struct Computed : data::Dataset {
  explicit Computed(std::function<data::Sample(int64_t)> function) : make(std::move(function)) {}
  [[nodiscard]] int64_t size() const override { return 6; }
  [[nodiscard]] data::Sample get(int64_t index) const override { return make(index); }
  std::function<data::Sample(int64_t)> make;
};

TEST(DataLoader, CutsInOrderAndMayDropTheLastBatch) {
  DataLoader all(counting(5), {.batch_size = 2}), whole(counting(5), {.batch_size = 2, .drop_last = true});
  EXPECT_EQ(one_epoch(all), (Batches{{0, 1}, {2, 3}, {4}}));
  EXPECT_EQ(one_epoch(whole), (Batches{{0, 1}, {2, 3}}));
  EXPECT_EQ(all.size(), 3);
  EXPECT_EQ(whole.size(), 2);
  DataLoader none(counting(0), {.num_workers = 1}),
      huge(counting(2), {.batch_size = INT64_MAX, .num_workers = 1});
  EXPECT_EQ(one_epoch(none), Batches{});
  EXPECT_EQ(one_epoch(huge), (Batches{{0, 1}}));
  EXPECT_FAILS(none.next(), "0 samples make no batch");
}

TEST(DataLoader, ShufflesAnewEachEpochAndKeepsPairsTogether) {
  DataLoader loader(counting(50), {.batch_size = 7, .shuffle = true, .seed = 1});
  const auto first = joined(one_epoch(loader)), second = joined(one_epoch(loader));
  EXPECT_NE(first, second);
  EXPECT_THAT(first, UnorderedElementsAreArray(arange(50).to_vector<double>()));
  for (const auto& [inputs, targets] : loader) EXPECT_THAT(targets.to(DType::f64), is_identical(10 * inputs));
}

TEST(DataLoader, EveryOrderIsEquallyLikely) {
  DataLoader loader(counting(3), {.batch_size = 3, .shuffle = true, .seed = 2});
  std::map<std::vector<double>, int> counts;
  for (int i = 0; i < 3000; ++i) ++counts[loader.next().inputs.to_vector<double>()];
  EXPECT_EQ(counts.size(), 6);
  for (const auto& [order, count] : counts) EXPECT_NEAR(count, 500, 80);  // Four standard deviations.
}

TEST(DataLoader, AValidationPassChangesNeitherTheOrderNorOtherDraws) {
  const auto run = [](bool validates) {
    manual_seed(3);
    DataLoader validation(jittered(validates ? 9 : 0));
    DataLoader training(jittered(20), {.batch_size = 4, .shuffle = true});
    one_epoch(training);
    one_epoch(validation);
    return std::pair(one_epoch(training), rand({}).item());
  };
  EXPECT_EQ(run(true), run(false));
}

TEST(DataLoader, ResumesAnywhereOnAnyNumberOfWorkersAndRanks) {
  Generator choose(4);
  for (int trial = 0; trial < 60; ++trial) {
    const int64_t size = 5 + choose.below(20), pause = choose.below(12);
    data::DataLoaderOptions options{
        .batch_size = 1 + choose.below(5), .shuffle = true, .drop_last = trial % 2 == 0};
    DataLoader whole(jittered(size), options);
    for (int64_t i = 0; i < pause; ++i) whole.next();

    std::vector<DataLoader> ranks;
    const int world_size = 1 + trial % 4;
    for (int rank = 0; rank < world_size; ++rank) {
      options.num_workers = static_cast<int>(choose.below(3));
      ranks.emplace_back(jittered(size), options).shard(rank, world_size);
      ranks.back().set_position(whole.position());
    }
    for (int step = 0; step < 12; ++step) {
      const Tensor expected = whole.next().inputs;
      Batches shares;
      for (DataLoader& rank : ranks) {
        shares.push_back(rank.next().inputs.to_vector<double>());
        EXPECT_EQ(rank.global_batch_size(), expected.numel());
        EXPECT_LE(std::ssize(shares.back()), ceil_div(expected.numel(), world_size));
      }
      ASSERT_EQ(joined(shares), expected.to_vector<double>());
    }
  }
}

TEST(DataLoader, ALoopAfterABreakStartsAfreshUnlessThePositionWasRestored) {
  DataLoader loader(counting(4), {.batch_size = 2, .num_workers = 1});
  loader.begin();
  const data::LoaderPosition halfway = loader.position();
  EXPECT_EQ(one_epoch(loader), (Batches{{0, 1}, {2, 3}}));
  EXPECT_EQ(loader.position().epoch, 2);
  loader.set_position(halfway);
  EXPECT_EQ(one_epoch(loader), (Batches{{2, 3}}));
  EXPECT_EQ(loader.position().epoch, 1);
}

TEST(DataLoader, WorkersFetchAheadAndPassErrorsOnInOrder) {
  std::atomic<int64_t> furthest = 0;
  DataLoader loader(Computed([&](int64_t index) {
                      furthest = index;
                      if (index == 2) throw std::out_of_range("no such image");
                      return data::Sample{tensor(index)};
                    }),
                    {.num_workers = 1});
  EXPECT_THAT(loader.next().inputs, has_values({0}));
  while (furthest < 2) std::this_thread::yield();
  EXPECT_THAT(loader.next().inputs, has_values({1}));
  EXPECT_THROW(loader.next(), std::out_of_range);
  EXPECT_EQ(loader.position().sample, 2);
}

TEST(DataLoader, RefusesMisuse) {
  EXPECT_FAILS(DataLoader(counting(3), {.batch_size = 0}), "batch_size");
  EXPECT_FAILS(DataLoader(counting(3), {.num_workers = -1}), "num_workers");
  DataLoader loader(counting(3));
  EXPECT_FAILS(loader.shard(2, 2), "no rank 2");
  EXPECT_FAILS(loader.set_position({.sample = 4}), "no sample 4");
  auto outer = loader.begin();
  one_epoch(loader);
  EXPECT_FAILS(++outer, "another loop");
  const DataLoader taken = std::move(loader);
  EXPECT_FAILS(loader.next(), "moved from");  // NOLINT(bugprone-use-after-move)
}

TEST(Dataset, NamesTheSampleThatDoesNotStack) {
  const auto load = [](data::Sample (*make)(int64_t)) {
    DataLoader(Computed(make), {.batch_size = 6}).next();
  };
  EXPECT_FAILS(load([](int64_t i) { return data::Sample{ones({i == 4 ? 3 : 2})}; }), "sample 4 is f32 [3]",
               "[2]");
  EXPECT_FAILS(load([](int64_t i) { return data::Sample{ones({1}), i == 3 ? Tensor() : ones({1})}; }),
               "no target", "sample 3");
  EXPECT_FAILS(load([](int64_t) { return data::Sample{}; }), "sample 0 is undefined");
}

TEST(TensorDataset, GathersRowsOfAnyView) {
  const Tensor table = arange(24, DType::f32).reshape({4, 6});
  const std::vector<int64_t> rows{3, 0, 3};
  for (const Tensor& x : {table.slice(1, 1, 4), table.select(1, 5), table.transpose(0, 1),
                          table.slice(1, 0, 0), table[1].expand({4, 6}), table > 7}) {
    EXPECT_THAT(data::TensorDataset(x).batch(rows, 0).inputs, is_identical(index_select(x, 0, tensor(rows))));
    EXPECT_THAT(data::TensorDataset(x).get(2).input, is_identical(x[2]));
  }
  data::TensorDataset(table).get(0).input.zero_();
  EXPECT_EQ(table[0][1].item(), 1);
  EXPECT_FAILS(data::TensorDataset(table, ones({5})), "[4, 6] and [5]");
  EXPECT_FAILS(data::TensorDataset(tensor(1.0)), "shape []");
  EXPECT_FAILS(data::TensorDataset(table).get(4), "index 4", "4 samples");
}

TEST(RandomSplit, DealsEverySampleOnceAsTheSeedSays) {
  const auto [a, b, c] = data::random_split(counting(10), {0.55, 0.25, 0.2}, 5);
  EXPECT_THAT((std::array{a.size(), b.size(), c.size()}), ElementsAre(6, 2, 2));
  Batches parts;
  for (const data::Subset& part : {a, b, c})
    parts.push_back(DataLoader(part, {.batch_size = 10}).next().inputs.to_vector<double>());
  EXPECT_THAT(joined(parts), UnorderedElementsAreArray(arange(10).to_vector<double>()));
  EXPECT_EQ(b.get(1).input.item(), parts[1][1]);
  EXPECT_EQ(data::random_split(counting(10), {6, 4}, 5)[0].indices(), a.indices());
  EXPECT_NE(data::random_split(counting(10), {6, 4}, 6)[0].indices(), a.indices());
  EXPECT_FAILS(data::random_split(counting(10), {0.5, 0.4}), "sum to 1 or to 10");
  EXPECT_FAILS(data::random_split(counting(10), {1.5, -0.5}), "-0.5");
  EXPECT_FAILS(data::Subset(counting(3), {3}), "index 3");
}

TEST(Standardizer, DividesByNAndSurvivesOffsetsGapsAndConstants) {
  const Tensor x =
      tensor({{1e9 + 1, 0.1, 2.0}, {1e9 + 3, 0.1, double{NAN}}, {1e9 + 5, 0.1, 6.0}}, DType::f64);
  const auto standardizer = data::Standardizer::fit(x);
  EXPECT_THAT(standardizer.mean, has_values({1e9 + 3, 0.1, 4}));
  EXPECT_THAT(standardizer.scale, has_values({std::sqrt(8.0 / 3), 1, 2}));
  EXPECT_THAT(standardizer.invert(standardizer.apply(x)), is_close(x));
  EXPECT_THAT(data::standardize(tensor({1, 3})), is_identical(tensor({-1.0, 1.0})));
  EXPECT_FAILS(standardizer.apply(ones({3, 1}, DType::f64)), "rows of shape [3]");
  EXPECT_FAILS(data::standardize(ones({0, 2})), "at least one row");
  EXPECT_FAILS(data::standardize(tensor({1.0F, INFINITY})), "infinite");
}

}  // namespace
}  // namespace gradus::test
