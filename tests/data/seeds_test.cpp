// Loaders and splits with no seed of their own draw separately, and follow manual_seed.
#include <gradus/data/data.hpp>
#include <gradus/tests/support/tensors.hpp>

#include <set>

namespace gradus::test {
namespace {

data::Transformed pure_noise(int64_t size) {
  return {data::TensorDataset(zeros({size})),
          [](const data::Sample&) { return data::Sample{rand({}, DType::f64)}; }};
}

double first_draw(const data::DataLoaderOptions& options = {}, int64_t size = 1) {
  return data::DataLoader(pure_noise(size), options).next().inputs.item();
}

TEST(DefaultSeeds, OfLoadersDifferAndRepeatAfterManualSeed) {
  const auto draws = [](std::uint64_t seed) {
    manual_seed(seed);
    return std::vector{first_draw(), first_draw(), first_draw({}, 2), first_draw({.shuffle = true}),
                       first_draw()};
  };
  const std::vector<double> first = draws(1), other = draws(2);
  std::set<double> all(first.begin(), first.end());
  all.insert(other.begin(), other.end());
  EXPECT_EQ(all.size(), 10);
  EXPECT_EQ(draws(1), first);

  manual_seed(1);
  EXPECT_EQ(first_draw(), first[0]);
  manual_seed(1);  // The generator is where it was.
  EXPECT_EQ(first_draw(), first[0]);
  EXPECT_EQ(first_draw({.seed = 7}), first_draw({.seed = 7}));
}

TEST(DefaultSeeds, AreNotChangedByAValidationLoaderMadeEarlier) {
  manual_seed(1);
  const std::pair alone(first_draw({}, 9), default_generator().state());
  manual_seed(1);
  first_draw({}, 3);
  data::DataLoader(data::TensorDataset(zeros({9}))).next();
  EXPECT_EQ(std::pair(first_draw({}, 9), default_generator().state()), alone);
}

TEST(DefaultSeeds, OfSplitsDifferAndRepeatAfterManualSeed) {
  const auto split = [](std::optional<std::uint64_t> seed = {}) {
    return data::random_split(data::TensorDataset(arange(40)), {0.5, 0.5}, seed)[0].indices();
  };
  manual_seed(1);
  const auto first = split(), seeded = split(0);
  EXPECT_NE(split(), first);
  manual_seed(2);
  EXPECT_NE(split(), first);
  EXPECT_EQ(split(0), seeded);
  manual_seed(1);
  EXPECT_EQ(split(), first);
}

}  // namespace
}  // namespace gradus::test
