// The tiled and vectorized kernels against naive loops, at sizes that cross their blocks.

#include <gradus/lib/kernels/nn/dropout.hpp>
#include <gradus/tests/support/properties.hpp>
#include <gradus/tests/support/tensors.hpp>

namespace gradus::test {
namespace {

/// For a running sum of `terms` products of standard normal numbers: its rounding errors are those of a total
/// near sqrt(terms), and add up like a random walk.
Tolerance sum_tolerance(DType type, int64_t terms) {
  return {.atol = (type == DType::f32 ? 0x1p-23 : 0x1p-51) * (100 + terms)};
}

/// Row `row` of a b.
std::vector<double> naive_product_row(const Tensor& a, const std::vector<double>& b, int64_t row,
                                      int64_t cols) {
  std::vector<double> result(cols);
  const double* factor = b.data();
  for (const double x : a[row].to_vector<double>()) {
    for (double& total : result) total += x * *factor++;
  }
  return result;
}

std::string check_product(int64_t rows, int64_t depth, int64_t cols, const Tensor& a, const Tensor& b) {
  const Tensor c = matmul(a, b);
  const std::vector<double> right = b.to_vector<double>();
  for (int64_t row = rows - 1; row >= 0; row -= 1 + rows * depth * cols / 300'000) {
    const std::string found =
        difference(c[row], naive_product_row(a, right, row, cols), sum_tolerance(c.dtype(), depth));
    if (!found.empty()) return join("row ", row, " of ", a.shape(), " times ", b.shape(), ' ', found);
  }
  return {};
}

TEST(Kernels, ProductsInEveryLayout) {
  check_property(200, [] {
    const auto size = [] { return between(0, std::array{3, 20, 70, 300}[between(0, 3)]); };
    const int64_t rows = size(), depth = size(), cols = size();
    const DType type = any_real_type();
    const Tensor a = any_layout(randn({rows, depth}, type)), b = any_layout(randn({depth, cols}, type));
    RC_ASSERT(check_product(rows, depth, cols, a, b) == "");
  });
}

TEST(Kernels, LargeProducts) {
  manual_seed(0);
  for (const auto [rows, depth, cols] : {std::array{1031, 1029, 1027},
                                         {3, 5001, 130},
                                         {4099, 17, 5},
                                         {1, 700, 901},
                                         {70, 1301, 33},
                                         {9, 2050, 200},
                                         {1601, 70, 530}}) {
    EXPECT_EQ(check_product(rows, depth, cols, randn({rows, depth}), randn({cols, depth}).transpose(0, 1)),
              "");
    EXPECT_EQ(check_product(rows, depth, cols, randn({depth, rows}).transpose(0, 1), randn({depth, cols})),
              "");
  }
}

TEST(Kernels, TinyProductsWithBiasAndActivation) {
  check_property(150, [] {
    const int64_t rows = between(1, 40), depth = between(1, 17), cols = between(1, 2);
    const DType type = any_real_type();
    const Tensor x = randn({rows, depth}, type), weight = randn({cols, depth}, type),
                 bias = randn({cols}, type);
    const Tensor sums = sum(x.unsqueeze(1) * weight, 2) + bias;
    RC_ASSERT(difference(linear(x, weight, bias), sums, sum_tolerance(type, depth)) == "");
    RC_ASSERT(difference(linear(x, weight, bias, Activation::relu), relu(sums), sum_tolerance(type, depth)) ==
              "");
  });
}

TEST(Kernels, AProductOfNoTermsReadsNothing) {
  const Tensor nothing = from_blob(static_cast<float*>(nullptr), {20, 0}, Strides{0, 1});
  for (const int64_t cols : {1, 2})
    EXPECT_EQ(difference(linear(nothing, nothing.slice(0, 0, cols)), zeros({20, cols}), exactly), "");
}

TEST(Kernels, AttentionDropsTheSameWeightsOnEveryTarget) {
  manual_seed(0);
  const Generator heads(default_generator().peek(0));
  const Tensor none = zeros({5, 2}),
               kept = scaled_dot_product_attention(none, none, eye(5), {.dropout_p = 0.5});
  // The weights are drawn for as [keys, queries], with room for 16 queries.
  const Array expected({5, 16}, DType::f32);
  kernel::dropout(expected, full({5, 16}, 0.2).array(), 0.5, Generator(heads.peek(0)));
  EXPECT_EQ(difference(kept, Tensor(expected).slice(1, 0, 5).transpose(0, 1)), "");
}

/// A matrix whose elements are their own numbers, in any type but boolean and any layout.
Tensor numbered_matrix(int64_t rows, int64_t cols) {
  return any_layout(arange(rows * cols, static_cast<DType>(between(0, 2))).reshape({rows, cols}));
}

template <class Element>
std::vector<double> tabulate(int64_t rows, int64_t cols, const Element& element) {
  std::vector<double> values(rows * cols);
  for (int64_t i = 0; i < rows * cols; ++i) values[i] = static_cast<double>(element(i / cols, i % cols));
  return values;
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

TEST(Kernels, MaxPoolingOfLongSignals) {
  check_property(40, [] {
    const int64_t size = between(1, 9), length = between(64, 600), channels = between(1, 20);
    const MaxPoolOptions<int64_t> o{between(0, 5) == 0 ? 300 : between(1, 4), between(0, size / 2),
                                    between(1, 3), between(0, 1) == 0};
    const Tensor noise = randn({2, channels, length}, any_real_type()), x = where(noise > 2.5, NAN, noise);
    const Tensor y = max_pool1d(x, size, o);
    const std::vector<double> values = x.to_vector<double>();
    const auto largest = [&](int64_t row, int64_t place) {
      double best = -INFINITY;
      for (int64_t tap = 0; tap < size; ++tap) {
        const int64_t at = place * o.stride - o.padding + tap * o.dilation;
        if (at >= 0 && at < length && !std::isnan(best) && !(values[row * length + at] <= best))
          best = values[row * length + at];
      }
      return best;
    };
    RC_ASSERT(difference(y, tabulate(2 * channels, y.size(2), largest), exactly) == "");
  });
}

TEST(Kernels, AveragePoolingIsTheSameInEitherLayout) {
  check_property(20, [] {
    const Tensor x = randn({2, between(3, 5), between(30, 50), between(24, 40)}, DType::f64).requires_grad_();
    const int64_t size = between(2, 5), rows = between(0, 9);
    const AvgPoolOptions<Size2> options{between(2, 4), between(0, size / 2), between(0, 1) == 0,
                                        between(0, 1) == 0};
    const bool is_adaptive = between(0, 1) == 0;
    const auto pooled = [&](const Tensor& image) {
      return is_adaptive ? adaptive_avg_pool2d(image, {rows, size}) : avg_pool2d(image, size, options);
    };
    const Tensor by_rows = pooled(x),
                 by_pixels = pooled(x.permute({0, 2, 3, 1}).contiguous().permute({0, 3, 1, 2}));
    const autograd::GradOptions weighted{.grad_output = randn_like(by_rows)};
    RC_ASSERT(difference(by_rows, by_pixels) == "");
    RC_ASSERT(difference(autograd::grad(by_rows, {x}, weighted)[0],
                         autograd::grad(by_pixels, {x}, weighted)[0]) == "");
  });
}

/// Convolution from its definition, in slices and sums of doubles, so that autograd gives its gradients too.
Tensor naive_convolution(const Tensor& x, const Tensor& weight, const ConvolutionOptions<Size2>& o) {
  const Tensor padded = pad(x, {o.padding.w, o.padding.w, o.padding.h, o.padding.h});
  const int64_t height = weight.size(2), width = weight.size(3);
  Tensor total = zeros({}, x.dtype());
  for (int64_t i = 0; i < height; ++i) {
    for (int64_t j = 0; j < width; ++j) {
      const Tensor seen =
          padded.slice(2, i * o.dilation.h, padded.size(2) - (height - 1 - i) * o.dilation.h, o.stride.h)
              .slice(3, j * o.dilation.w, padded.size(3) - (width - 1 - j) * o.dilation.w, o.stride.w);
      const Tensor taps = weight.select(3, j).select(2, i).reshape({o.groups, -1, weight.size(1), 1, 1});
      total = total + sum(seen.reshape({x.size(0), o.groups, 1, -1, seen.size(2), seen.size(3)}) * taps, 3);
    }
  }
  return total.flatten(1, 2);
}

TEST(Kernels, ConvolutionsAndTheirGradients) {
  check_property(50, [] {
    const auto pair = [](int64_t least, int64_t most) {
      return Size2{between(least, most), between(least, most)};
    };
    const ConvolutionOptions<Size2> options{pair(1, 3), pair(0, 2), pair(1, 2), between(1, 3)};
    const int64_t channels = between(0, 1) == 0 ? 1 : between(1, 19),
                  filters = between(0, 2) == 0 ? 1 : between(1, 35);
    const Size2 kernel = pair(1, 3), image = pair(5, 17);
    const DType type = any_real_type();
    const Tensor x = any_layout(randn({between(1, 3), channels * options.groups, image.h, image.w}, type))
                         .requires_grad_();
    const Tensor weight =
        randn({filters * options.groups, channels, kernel.h, kernel.w}, type).requires_grad_();
    const Tensor ours = conv2d(x, weight, {}, options);
    const Tensor naive = naive_convolution(x.to(DType::f64), weight.to(DType::f64), options).to(type);
    const Tolerance tolerance = sum_tolerance(type, 1000);
    RC_ASSERT(difference(ours, naive, tolerance) == "");
    const autograd::GradOptions weighted{.grad_output = any_layout(randn_like(ours))};
    const auto found = autograd::grad(ours, {x, weight}, weighted),
               expected = autograd::grad(naive, {x, weight}, weighted);
    RC_ASSERT(difference(found[0], expected[0], tolerance) == "");
    RC_ASSERT(difference(found[1], expected[1], tolerance) == "");
  });
}

TEST(Kernels, SoftmaxAlongAnyDimension) {
  check_property(60, [] {
    const Shape shape = between(0, 1) == 0 ? any_shape(1, 4, 1, 14) : any_shape(2, 2, 1, 300);
    const Tensor x = any_layout(randn(shape, any_real_type()) * 3).requires_grad_();
    const int64_t dim = between(0, x.dim() - 1);
    const bool logarithm = between(0, 1) == 0;
    const Tensor terms = exp(x.to(DType::f64)), shares = terms / sum(terms, dim, true);
    const Tensor ours = logarithm ? log_softmax(x, dim) : softmax(x, dim),
                 naive = (logarithm ? log(shares) : shares).to(x.dtype());
    const Tolerance tolerance = sum_tolerance(x.dtype(), x.size(dim));
    const autograd::GradOptions weighted{.grad_output = any_layout(randn_like(x))};
    RC_ASSERT(difference(ours, naive, tolerance) == "");
    RC_ASSERT(difference(autograd::grad(ours, {x}, weighted)[0], autograd::grad(naive, {x}, weighted)[0],
                         tolerance) == "");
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
