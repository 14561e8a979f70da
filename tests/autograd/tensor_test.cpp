#include <gradus/tests/support/tensors.hpp>

#include <sstream>

namespace gradus::test {
namespace {

TEST(Making, LiteralsChooseTheType) {
  EXPECT_EQ(tensor({1.0, 2.0}).dtype(), DType::f32);
  EXPECT_EQ(tensor({1, 2}).dtype(), DType::i64);
  EXPECT_EQ(tensor({true}).dtype(), DType::boolean);
  EXPECT_EQ(tensor(std::vector<double>{1}).dtype(), DType::f64);
  EXPECT_THAT(tensor({{1.0}, {2.0}}), has_shape({2, 1}));
  EXPECT_THAT(tensor({{{1, 2}}, {{3, 4}}}), has_shape({2, 1, 2}));
  EXPECT_THAT(tensor({0.1}, DType::f64), has_values({0.1}, exactly));
  EXPECT_EQ(tensor({INT64_MAX}).values<int64_t>()[0], INT64_MAX);
  EXPECT_FAILS(tensor({{1, 2}, {3}}), "tensor");
}

TEST(Making, SizesThatCannotExistAreErrors) {
  EXPECT_FAILS(zeros({2, -1}), "negative");
  EXPECT_FAILS(zeros({int64_t{1} << 40, int64_t{1} << 40}), "too many");
  EXPECT_FAILS(zeros({int64_t{1} << 50}), "memory");
  EXPECT_FAILS(arange(0, 1, 0), "arange");
  EXPECT_FAILS(randint(3, 3, {1}), "randint");
  EXPECT_FAILS(randn({1}, DType::i64), "randn");
}

TEST(Types, FollowThePromotionRules) {
  const Tensor whole = tensor({3}), wide = tensor({3.0}, DType::f64);
  EXPECT_EQ((whole + 1).dtype(), DType::i64);
  EXPECT_EQ((whole + 0.5).dtype(), DType::f32);
  EXPECT_THAT(whole / 2, is_identical(tensor({1.5})));
  EXPECT_EQ((whole * wide).dtype(), DType::f64);
  EXPECT_THAT(wide * 0.1, has_values({3 * 0.1}, exactly));
  EXPECT_FAILS(wide + ones({1}), ".to(");
  EXPECT_FAILS(cat({wide, ones({1})}), ".to(");
}

TEST(Buffers, AreSharedWithoutACopy) {
  std::array<float, 6> buffer{0, 1, 2, 3, 4, 5};
  const Tensor columns = from_blob(buffer.data(), {3, 2}, {1, 3});
  EXPECT_THAT(columns, has_values({0, 3, 1, 4, 2, 5}));
  columns[0].fill_(9);
  EXPECT_THAT(buffer, testing::ElementsAre(9, 1, 2, 9, 4, 5));
  EXPECT_EQ(from_blob(buffer.data(), {6}).values<float>().data(), buffer.data());
  EXPECT_FAILS(from_blob(buffer.data(), {2}, {-1}), "from_blob");
  EXPECT_FAILS(from_blob(buffer.data(), {2}, {1, 1}), "from_blob");
  EXPECT_FAILS(from_blob(static_cast<float*>(nullptr), {2}), "from_blob");
}

TEST(Buffers, ConvertOnTheWayInAndOut) {
  const Tensor x = zeros({2, 2}).transpose(0, 1);
  x.copy_from(std::vector<std::uint8_t>{1, 2, 3, 4});
  std::array<int, 4> out{};
  x.copy_to(out);
  EXPECT_THAT(out, testing::ElementsAre(1, 2, 3, 4));
  EXPECT_FAILS(x.copy_from(std::vector<double>(3)), "3");
  EXPECT_FAILS(x.copy_to(std::vector<double>(5)), "5");
  EXPECT_FAILS(x.values<float>(), "contiguous");
  EXPECT_FAILS(x.contiguous().values<double>(), "f64");
  EXPECT_FAILS(x.item(), "[2, 2]");
  EXPECT_FAILS(x.size(2), "2");
}

TEST(Views, ShareTheirElements) {
  const Tensor x = zeros({2, 3});
  x.reshape({3, 2}).transpose(0, 1).slice(1, 0, 3, 2)[1].fill_(1);
  split(x, {1, 2}, 1)[0] += 5;
  EXPECT_THAT(x, has_values({5, 1, 0, 5, 0, 1}));
  EXPECT_FAILS(split(x, {1, 1}, 1), "split", "add up to 3");
  EXPECT_FAILS(split(x, {1, 3}, 1), "split");
}

TEST(Copies, RepeatTilesEveryDimensionOfAnyRank) {
  const Tensor x = arange(64).reshape({2, 2, 1, 2, 2, 1, 2, 2});
  Tensor expected = x;
  for (int64_t dim = 0; dim < x.dim(); ++dim) expected = cat({expected, expected}, dim);
  EXPECT_THAT(repeat(x, {2, 2, 2, 2, 2, 2, 2, 2}), is_identical(expected));
}

TEST(Copies, DoNotShareTheirElements) {
  const Tensor x = zeros({2});
  for (const Tensor& copy : {x.clone(), cat({x}), repeat(x, {1}), pad(x, {0, 0}), flip(x, {}),
                             cumsum(x[0], 0), x + 0, sum(x[0])}) {
    copy.fill_(1);
    EXPECT_THAT(x, has_values({0, 0}));
  }
}

TEST(InPlace, ReadsAnOverlappingSourceBeforeItWrites) {
  const Tensor x = arange(9.0).reshape({3, 3});
  x += x.transpose(0, 1);
  EXPECT_THAT(x, has_values({0, 4, 8, 4, 8, 12, 8, 12, 16}));
  const Tensor row = arange(100.0);
  row.slice(0, 1).add_(row.slice(0, 0, -1));
  EXPECT_THAT(row.slice(0, 1), is_identical(arange(1.0, 199.0, 2.0)));
}

TEST(InPlace, RefusesWhatWouldLoseValues) {
  EXPECT_FAILS(zeros({1}).expand({3}).add_(ones({3})));
  EXPECT_FAILS(zeros({3}).add_(ones({2, 3})), "[2, 3]");
  EXPECT_FAILS(tensor({1}).mul_(0.5), "i64");
}

TEST(Leaves, KeepTheirIdentityThroughSetData) {
  const Tensor x = ones({2}).requires_grad_();
  sum(x * 3).backward();
  x.set_data(zeros({2}, DType::f64));
  sum(x * 3).backward();
  EXPECT_THAT(x.grad(), is_identical(full({2}, 6, DType::f64)));
  EXPECT_FAILS(x.set_grad(ones({3}, DType::f64)), "[3]");
  EXPECT_FAILS((x * 2).requires_grad_(false));
  EXPECT_FAILS(tensor({1}).requires_grad_(), "i64");
}

TEST(Undefined, EveryMemberRefusesIt) {
  Tensor x = ones({1});
  const Tensor other = std::move(x);
  std::array<float, 1> buffer{};
  // NOLINTBEGIN(bugprone-use-after-move)
  EXPECT_FALSE(x.defined());
#define EXPECT_UNDEFINED(call) EXPECT_FAILS(call, "undefined")
  // clang-format off
  EXPECT_UNDEFINED(x.shape()); EXPECT_UNDEFINED(x.strides()); EXPECT_UNDEFINED(x.dim()); EXPECT_UNDEFINED(x.size(0));
  EXPECT_UNDEFINED(x.numel()); EXPECT_UNDEFINED(x.dtype()); EXPECT_UNDEFINED(x.is_contiguous()); EXPECT_UNDEFINED(x.item());
  EXPECT_UNDEFINED(x.values<float>()); EXPECT_UNDEFINED(x.to_vector<float>()); EXPECT_UNDEFINED(x.copy_to(buffer));
  EXPECT_UNDEFINED(x.copy_from(buffer)); EXPECT_UNDEFINED(x.copy_(other)); EXPECT_UNDEFINED(other.copy_(x));
  EXPECT_UNDEFINED(x.zero_()); EXPECT_UNDEFINED(x += 1); EXPECT_UNDEFINED(other *= x); EXPECT_UNDEFINED(x.clamp_(0, 1));
  EXPECT_UNDEFINED(x.requires_grad()); EXPECT_UNDEFINED(x.requires_grad_()); EXPECT_UNDEFINED(x.is_leaf());
  EXPECT_UNDEFINED(x.grad()); EXPECT_UNDEFINED(x.set_grad(other)); EXPECT_UNDEFINED(x.backward()); EXPECT_UNDEFINED(x.node());
  EXPECT_UNDEFINED(x.set_data(other)); EXPECT_UNDEFINED(other.set_data(x)); EXPECT_UNDEFINED(x.mutable_array());
  EXPECT_UNDEFINED(zeros_like(x)); EXPECT_UNDEFINED(randn_like(x)); EXPECT_UNDEFINED(autograd::grad(x, {other}));
  EXPECT_UNDEFINED(dropout(x)); EXPECT_UNDEFINED(bernoulli(x)); EXPECT_UNDEFINED(multinomial(x, 1));
  // clang-format on
  // NOLINTEND(bugprone-use-after-move)
}

TEST(Printing, FollowsPyTorchsLayout) {
  EXPECT_EQ(to_string(tensor({{1.5, -2.0}, {3.0, 40.25}})),
            "tensor([[ 1.5000, -2.0000],\n        [ 3.0000, 40.2500]])");
  EXPECT_EQ(to_string(arange(4).reshape({2, 1, 2})), "tensor([[[0, 1]],\n\n        [[2, 3]]])");
  EXPECT_EQ(to_string(tensor({1.0F, NAN, -INFINITY})), "tensor([  1.,  nan, -inf])");
  EXPECT_EQ(to_string(tensor({1e-6, 1.0})), "tensor([1.0000e-06, 1.0000e+00])");
  EXPECT_EQ(to_string(tensor({true, false})), "tensor([ true, false])");
  EXPECT_EQ(to_string(zeros({0, 3})), "tensor([], shape=[0, 3])");
  EXPECT_EQ(to_string(Tensor()), "tensor(undefined)");
}

TEST(Printing, ShowsTypeAndHistory) {
  const Tensor x = tensor(0.5, DType::f64).requires_grad_();
  std::ostringstream out;
  out << x << ' ' << exp(x);
  EXPECT_EQ(out.str(),
            "tensor(0.5000, dtype=f64, requires_grad=true) tensor(1.6487, dtype=f64, grad_fn=exp)");
}

TEST(Printing, WrapsLongRowsAndAbridgesLargeTensors) {
  EXPECT_EQ(
      to_string(arange(20)),
      "tensor([ 0,  1,  2,  3,  4,  5,  6,  7,  8,  9, 10, 11, 12, 13, 14, 15, 16, 17,\n        18, 19])");
  EXPECT_EQ(to_string(arange(2000)), "tensor([   0,    1,    2, ..., 1997, 1998, 1999], shape=[2000])");
  EXPECT_LT(to_string(ones({}).expand({1'000'000, 1'000'000})).size(), 400U);
}

}  // namespace
}  // namespace gradus::test
