#include <gradus/gradus.hpp>
#include <gradus/tests/support/tensors.hpp>

namespace gradus::test {
namespace {

template <class Layer, class... Sizes>
constexpr bool takes_unnamed_pair = requires(Sizes... sizes) { Layer(sizes..., {2, 1}); };

static_assert(!takes_unnamed_pair<nn::Conv2d, int, int, int> &&
              !takes_unnamed_pair<nn::ConvTranspose2d, int, int, int>);
static_assert(!takes_unnamed_pair<nn::MaxPool2d, int> && !takes_unnamed_pair<nn::AvgPool2d, int>);
// In one dimension a stride is no pair, so the two can only be the stride and the padding.
static_assert(takes_unnamed_pair<nn::Conv1d, int, int, int> && takes_unnamed_pair<nn::MaxPool1d, int>);

template <class T>
constexpr bool an_op_takes_unnamed_pair = requires(T x) { conv2d(x, x, x, {2, 1}); } || requires(T x) {
  conv_transpose2d(x, x, x, {2, 1});
} || requires(T x) { max_pool2d(x, 2, {2, 1}); } || requires(T x) { avg_pool2d(x, 2, {2, 1}); };

static_assert(!an_op_takes_unnamed_pair<Tensor>);

TEST(Stride, ANamedPairIsAHeightAndAWidth) {
  const Tensor x = zeros({1, 8, 8});
  EXPECT_THAT(nn::Conv2d(1, 1, 3, {.stride = {2, 1}})(x), has_shape({1, 3, 6}));
  EXPECT_THAT(nn::Conv2d(1, 1, 3, {.stride = 2, .padding = 1})(x), has_shape({1, 4, 4}));
  EXPECT_THAT(nn::Conv2d(1, 1, 3, {})(x), has_shape({1, 6, 6}));
  EXPECT_THAT(nn::MaxPool2d({2, 2}, {.stride = {2, 1}})(x), has_shape({1, 4, 7}));
  EXPECT_THAT(avg_pool2d(x, 2, {.stride = 2, .padding = 1}), has_shape({1, 5, 5}));
}

}  // namespace
}  // namespace gradus::test
