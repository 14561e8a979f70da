#include <gradus/lib/kernels/walk.hpp>
#include <gradus/tests/support/tensors.hpp>

namespace gradus::test {
namespace {

TEST(Shapes, AreEditedByCopy) {
  const Shape shape{2, 3, 4};
  EXPECT_EQ(shape.inserted(1, 9), Shape(2, 9, 3, 4));
  EXPECT_EQ(shape.erased(0), Shape(3, 4));
  EXPECT_EQ(shape.with(2, 1), Shape(2, 3, 1));
  EXPECT_EQ(contiguous_strides(shape), Shape(12, 4, 1));
  EXPECT_EQ(to_string(shape), "[2, 3, 4]");
  EXPECT_EQ(Shape().numel(), 1);
}

TEST(Shapes, HaveLimits) {
  EXPECT_FAILS(Shape(1, 1, 1, 1, 1, 1, 1, 1).inserted(0, 1), "at most 8");
  EXPECT_FAILS(Shape(0, INT64_MAX, INT64_MAX).numel(), "too many");
  EXPECT_FAILS(Shape(-2, -2).numel(), "negative");
}

TEST(Shapes, BroadcastAsInNumPy) {
  EXPECT_EQ(broadcast_shapes("op", {5, 1, 3}, {4, 1}), Shape(5, 4, 3));
  EXPECT_EQ(broadcast_shapes("op", {1}, {0}), Shape(0));
  EXPECT_FAILS(broadcast_shapes("op", {2, 3}, {2}), "op", "[2, 3]", "[2]");
  EXPECT_TRUE(broadcasts_to({1, 3}, {4, 2, 3}));
  EXPECT_FALSE(broadcasts_to({2, 3}, {1, 3}));
}

TEST(Shapes, WrapNegativeDimensions) {
  EXPECT_EQ(wrap_dim("op", -1, {2, 3}), 1);
  EXPECT_EQ(wrap_dim("op", -1, {}), 0);
  EXPECT_FAILS(wrap_dim("op", 2, {2, 3}), "op", "2", "[2, 3]");
}

TEST(Arrays, KnowTheirLayout) {
  const Array array({2, 3, 4}, DType::f32), turned = array.permute({2, 0, 1});
  EXPECT_FALSE(turned.is_contiguous());
  EXPECT_TRUE(turned.is_dense());
  EXPECT_EQ(turned.memory_order(), Dims(1, 2, 0));
  EXPECT_FALSE(array.narrow(2, 0, 2).is_dense());
  EXPECT_TRUE(array.narrow(0, 1, 1).expand({5, 3, 4}).repeats_elements());
  EXPECT_EQ(turned.reshape({4, 6}).data(), array.data());
  EXPECT_NE(turned.reshape({24}).data(), array.data());
}

TEST(Walk, MergesDimensionsAndStartsAnywhere) {
  const Strides gapped{100, 3, 1};
  const kernel::Walk<1> walk({3, 2, 3}, {&gapped});
  std::vector<std::pair<int64_t, int64_t>> rows;
  walk.rows(4, 13, [&](const auto& at, int64_t length) { rows.emplace_back(at[0], length); });
  EXPECT_THAT(rows, testing::ElementsAre(std::pair(4, 2), std::pair(100, 6), std::pair(200, 1)));
}

}  // namespace
}  // namespace gradus::test
