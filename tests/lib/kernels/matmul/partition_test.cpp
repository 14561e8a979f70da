// How products are shared out among threads, and that it changes no bit.
#include <gradus/lib/kernels/matmul/blas.hpp>
#include <gradus/lib/kernels/matmul/partition.hpp>
#include <gradus/lib/kernels/matmul/precision.hpp>
#include <gradus/lib/kernels/matmul/product.hpp>
#include <gradus/lib/runtime/region.hpp>
#include <gradus/tests/lib/kernels/reference.hpp>

namespace gradus::test {
namespace {

kernel::Partition cut_for(int64_t threads, int64_t rows, int64_t depth, int64_t cols,
                          bool over_batch = false) {
  return kernel::partition({{rows, 4}, {cols, 32}, {depth, std::min<int64_t>(depth, 512)}},
                           {.most_parts = threads, .lanes = 16, .sums_over_batch = over_batch});
}

TEST(Partition, ALargeProductHasOneSquarePartForEachThread) {
  for (const int64_t threads : {2, 3, 6, 8, 12, 16, 24, 32, 48, 64}) {
    const kernel::Partition grid = cut_for(threads, 2048, 2048, 2048);
    EXPECT_EQ(grid.size(), threads);
    EXPECT_GE(std::min(grid.rows.longest(), grid.cols.longest()), 128) << threads;
  }
}

TEST(Partition, ASmallResultIsCutAlongItsSums) {
  EXPECT_EQ(cut_for(2, 128, 1024, 128, true).depth.parts, 2);
  const kernel::Partition grid = cut_for(64, 96, 200'000, 96, true);
  EXPECT_EQ(grid.size(), 64);
  EXPECT_GE(grid.depth.parts, 16);
}

TEST(Partition, ATallProductIsCutByRowsAndAWideOneByColumns) {
  EXPECT_EQ(cut_for(16, 20'000, 96, 96).rows.parts, 16);
  EXPECT_EQ(cut_for(16, 8, 512, 4096).cols.parts, 16);
}

TEST(Partition, PartsAreEvenAndCoverTheProduct) {
  check_property(300, [] {
    const int64_t threads = between(1, 100);
    const kernel::Partition grid = cut_for(threads, between(1, 3000), between(1, 9000), between(1, 3000));
    RC_ASSERT(grid.size() <= threads);
    for (const kernel::Axis& axis : {grid.rows, grid.cols, grid.depth}) {
      RC_ASSERT(axis.start(0) == 0 && axis.start(axis.parts) == axis.size);
      for (int64_t part = 0; part < axis.parts; ++part) {
        RC_ASSERT(axis.length(part) > std::max<int64_t>(0, axis.longest() - 2 * axis.unit));
        RC_ASSERT(axis.length(part) <= axis.longest());
      }
    }
  });
}

int64_t pieces_in_first_region = 0;

/// Counts them without running them.
int64_t pieces_of_matmul(int threads, const Shape& left, const Shape& right) {
  const Tensor a = empty(left), b = empty(right);
  const int before = get_num_threads();
  set_num_threads(threads);
  pieces_in_first_region = 0;
  detail::region_simulator = [](const detail::Region& region) {
    if (pieces_in_first_region == 0) pieces_in_first_region = region.pieces;
  };
  matmul(a, b);
  detail::region_simulator = nullptr;
  set_num_threads(before);
  return pieces_in_first_region;
}

TEST(Products, EveryThreadGetsAnEqualShare) {
  for (const int threads : {2, 16, 64}) {
    EXPECT_EQ(pieces_of_matmul(threads, {2048, 2048}, {2048, 2048}),
              kernel::products_use_blas() ? 64 : threads);
    const int64_t batched = pieces_of_matmul(threads, {3, 1024, 512}, {3, 512, 1024});
    EXPECT_TRUE(batched > 0 && batched % threads == 0) << batched << " pieces for " << threads;
  }
}

/// Every method, with and without its depth cut, and every other user of the tile.
std::vector<Tensor> products_of_every_kind(DType type) {
  manual_seed(0);
  std::vector<Tensor> leaves, results;
  const auto leaf = [&](const Shape& shape) {
    return leaves.emplace_back((randn(shape, type) * 0.1).requires_grad_());
  };
  for (const auto [batch, in, out] :
       {std::array{301, 517, 133}, {5003, 37, 41}, {13, 4100, 50}, {70, 3000, 35}, {2, 40'000, 7}})
    results.push_back(linear(leaf({batch, in}), leaf({out, in}), leaf({out}), Activation::tanh));
  results.push_back(matmul(leaf({3, 90, 700}), leaf({3, 700, 110})));
  results.push_back(matmul(leaf({70, 33, 40}), leaf({70, 40, 35})));
  results.push_back(conv2d(leaf({5, 8, 20, 19}), leaf({35, 8, 3, 3})));
  results.push_back(scaled_dot_product_attention(leaf({6, 70, 40}), leaf({6, 70, 40}), leaf({6, 70, 40})));
  results.push_back(lstm(leaf({9, 37, 20}), {}, {}, {leaf({4 * 70, 20}), leaf({4 * 70, 70})}).output);
  for (const Tensor& y : results) y.backward(randn_like(y));
  for (const Tensor& x : leaves) results.push_back(x.grad());
  // A sum that is added to its result.
  const Tensor c = results.emplace_back(randn({40, 40})), a = randn({40, 6000}), bias = randn({40});
  const auto left = kernel::matrix<float>(a.array());
  kernel::product(kernel::matrix<float>(c.array()), left, left.t(),
                  {.bias = bias.array().data<float>(), .accumulate = true});
  return results;
}

TEST(Products, TheThreadCountChangesNoBit) {
  const int threads = get_num_threads();
  for (const auto& [type, precision] : {std::pair{DType::f32, Precision::medium},
                                        {DType::f32, Precision::highest},
                                        {DType::f64, Precision::highest}}) {
    set_float32_matmul_precision(precision);
    set_num_threads(1);
    const std::vector<Tensor> alone = products_of_every_kind(type);
    for (const int count : {2, 7, 64}) {
      set_num_threads(count);
      const std::vector<Tensor> together = products_of_every_kind(type);
      for (std::size_t i = 0; i < alone.size(); ++i)
        EXPECT_EQ(sum(together[i] != alone[i]).item(), 0)
            << join(type, " result ", i, " on ", count, " threads");
    }
  }
  set_num_threads(threads);
}

}  // namespace
}  // namespace gradus::test
