// Matrix products against naive loops, at sizes that cross their blocks.
#include <gradus/tests/lib/kernels/reference.hpp>

namespace gradus::test {
namespace {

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

TEST(Products, InEveryLayout) {
  check_property(200, [] {
    const auto size = [] { return between(0, std::array{3, 20, 70, 300}[between(0, 3)]); };
    const int64_t rows = size(), depth = size(), cols = size();
    const DType type = any_real_type();
    const Tensor a = any_layout(randn({rows, depth}, type)), b = any_layout(randn({depth, cols}, type));
    RC_ASSERT(check_product(rows, depth, cols, a, b) == "");
  });
}

TEST(Products, Large) {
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

TEST(Products, TinyOnesWithBiasAndActivation) {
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

TEST(Products, OfNoTermsReadNothing) {
  const Tensor nothing = from_blob(static_cast<float*>(nullptr), {20, 0}, Strides{0, 1});
  for (const int64_t cols : {1, 2})
    EXPECT_EQ(difference(linear(nothing, nothing.slice(0, 0, cols)), zeros({20, cols}), exactly), "");
}

}  // namespace
}  // namespace gradus::test
