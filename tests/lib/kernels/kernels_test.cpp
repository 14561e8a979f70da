// Copies, scans, padding, indexing and reductions against naive loops, at sizes that cross their blocks.
#include <gradus/tests/lib/kernels/reference.hpp>

namespace gradus::test {
namespace {

/// A matrix whose elements are their own numbers, in any type but boolean and any layout.
Tensor numbered_matrix(int64_t rows, int64_t cols) {
  return any_layout(arange(rows * cols, static_cast<DType>(between(0, 2))).reshape({rows, cols}));
}

TEST(Kernels, CopiesFlipsAndTriangles) {
  check_property(60, [] {
    const int64_t rows = between(1, 70), cols = between(0, 3) == 0 ? between(250, 300) : between(1, 90);
    const int64_t diagonal = between(-rows, cols);
    const Tensor x = numbered_matrix(rows, cols);
    const auto is = [&](const Tensor& found, const auto& element) {
      return difference(found, tabulate(rows, cols, element), exactly);
    };
    RC_ASSERT(is(x.clone(), [=](int64_t i, int64_t j) { return i * cols + j; }) == "");
    RC_ASSERT(is(flip(x, 1), [=](int64_t i, int64_t j) { return i * cols + cols - 1 - j; }) == "");
    RC_ASSERT(is(flip(x, 0), [=](int64_t i, int64_t j) { return (rows - 1 - i) * cols + j; }) == "");
    RC_ASSERT(is(tril(x, diagonal),
                 [=](int64_t i, int64_t j) { return j - i <= diagonal ? i * cols + j : 0; }) == "");
  });
}

TEST(Kernels, RunningSumsDownColumns) {
  check_property(20, [] {
    const int64_t rows = between(1, 30), cols = between(0, 2) == 0 ? between(1000, 1100) : between(1, 70);
    const auto total = [=](int64_t i, int64_t j) { return (i + 1) * j + i * (i + 1) / 2 * cols; };
    RC_ASSERT(difference(cumsum(numbered_matrix(rows, cols), 0), tabulate(rows, cols, total), exactly) == "");
  });
}

TEST(Kernels, PaddingManyPlanes) {
  check_property(12, [] {
    const int64_t samples = between(1, 40), channels = between(1, 3), cols = between(20, 900),
                  left = between(0, 19);
    const Tensor x = numbered_matrix(samples * channels, cols).reshape({samples, channels, cols});
    const auto reflected = [=](int64_t i, int64_t j) {
      return i * cols + cols - 1 - std::abs(cols - 1 - std::abs(j - left));
    };
    RC_ASSERT(difference(pad(x, {left, 2}, {.mode = PadMode::reflect}),
                         tabulate(samples * channels, left + cols + 2, reflected), exactly) == "");
  });
}

TEST(Kernels, PaddingAndItsGradientAreAdjoint) {
  check_property(12, [] {
    const Tensor x = randint(9, {between(1, 30), 2, 40, 60}, DType::f64).requires_grad_();
    const Shape amounts{between(-3, 9), between(0, 9), between(0, 9), between(-3, 9)};
    const Tensor y = pad(x, amounts, {.mode = between(0, 1) == 0 ? PadMode::reflect : PadMode::replicate});
    const Tensor weights = any_layout(randint(9, y.shape(), DType::f64));
    y.backward(weights);
    RC_ASSERT(sum(y * weights).item() == sum(x * x.grad()).item());
  });
}

TEST(Kernels, PickingManyRowsAndAddingThemBack) {
  check_property(12, [] {
    const int64_t rows = between(1, 300), cols = between(2, 70), count = between(0, 3000);
    const Tensor x = numbered_matrix(rows, cols).to(DType::f64).requires_grad_(),
                 index = randint(rows, {count});
    const std::vector<int64_t> picked = index.to_vector<int64_t>();
    const Tensor y = index_select(x, 0, index);
    RC_ASSERT(difference(y, tabulate(count, cols, [&](int64_t i, int64_t j) { return picked[i] * cols + j; }),
                         exactly) == "");
    std::vector<double> totals(rows * cols);
    for (int64_t i = 0; i < count * cols; ++i)
      totals[picked[i / cols] * cols + i % cols] += static_cast<double>(i);
    y.backward(numbered_matrix(count, cols).to(DType::f64));
    RC_ASSERT(difference(x.grad(), totals, exactly) == "");
  });
}

TEST(Kernels, ReductionsOverAnyDimensions) {
  check_property(150, [] {
    const Shape shape = std::array{any_shape(1, 4, 1, 9), any_shape(2, 2, 1, 200),
                                   Shape(between(1, 20'000), between(1, 2))}[between(0, 2)];
    const Shape stored = between(0, 3) == 0 ? any_broadcast_source(shape) : shape;
    const Tensor x = any_layout((randn(stored) * 3).to(static_cast<DType>(between(0, 2)))).expand(shape);
    Dims dims{between(0, x.dim() - 1)};
    if (const int64_t other = between(0, x.dim() - 1); other != dims[0]) dims.push_back(other);
    Shape kept = shape;
    for (const int64_t dim : dims) kept[dim] = 1;

    const auto places = arange(kept.numel()).reshape(kept).expand(shape).to_vector<int64_t>();
    const auto positions = cumsum(ones(shape, DType::i64), dims[0]).to_vector<double>(),
               values = x.to_vector<double>();
    std::vector<double> sums(kept.numel()), largest(kept.numel(), -INFINITY), first_largest(kept.numel());
    for (std::size_t i = 0; i < values.size(); ++i) {
      sums[places[i]] += values[i];
      if (values[i] > largest[places[i]]) first_largest[places[i]] = positions[i] - 1;
      largest[places[i]] = std::max(largest[places[i]], values[i]);
    }
    Tolerance tolerance = sum_tolerance(x.dtype(), x.numel() / kept.numel());
    for (const int64_t dim : dims)
      tolerance.atol *= static_cast<double>(shape[dim]) / stored[dim];  // repeats don't cancel
    RC_ASSERT(difference(sum(x, dims), sums, tolerance) == "");
    RC_ASSERT(difference(square(norm(x.to(DType::f64), 2, dims)), sum(square(x.to(DType::f64)), dims)) == "");
    RC_ASSERT(difference(amax(x, dims), largest, exactly) == "");
    RC_ASSERT(difference(any(x > 4, dims).flatten(), tensor(largest) > 4) == "");
    RC_ASSERT(difference(-amin(-x, dims), largest, exactly) == "");
    if (dims.size() == 1) RC_ASSERT(difference(argmax(x, dims[0]), first_largest) == "");
  });
}

}  // namespace
}  // namespace gradus::test
