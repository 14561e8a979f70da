#include <gradus/tests/support/tensors.hpp>
#include <gradus/xtensor.hpp>

namespace gradus::test {
namespace {

Tensor softsign(const Tensor& x) {
  const Tensor y = map_xt([](const auto& a) { return a / (1 + xt::abs(a)); }, x);
  return autograd::record("softsign", y, {x}, autograd::save(x),
                          [](const autograd::Context& c) { return c.grad() / square(1 + abs(c.saved(0))); });
}

TEST(Xtensor, MakesANewOp) {
  EXPECT_THAT(softsign(tensor({-3.0, 1.0})), is_close(tensor({-0.75, 0.5})));
  EXPECT_THAT(softsign(tensor(1.0)), is_close(tensor(0.5)));
  EXPECT_THAT(softsign(zeros({0, 2})), has_shape({0, 2}));
  EXPECT_TRUE(
      autograd::gradcheck(softsign, {tensor({-3.0, 1.0}, DType::f64).requires_grad_()}, {.order = 2}));
  EXPECT_FAILS(softsign(tensor({1})), "map_xt", "i64");
}

TEST(Xtensor, ViewsAnyLayoutWithoutACopy) {
  const Tensor x = arange(24.0).reshape({2, 3, 4});
  EXPECT_EQ(&as_xt<float>(x)(1, 0, 2), &x.values<float>()[14]);
  for (const Tensor& view :
       {x, x.permute({2, 0, 1}), x.slice(2, 1, 4, 2), x.slice(1, 1, 2), x[1].expand({2, 3, 4})}) {
    EXPECT_THAT(from_xt(as_xt<float>(view) * 2.0F), is_identical(view * 2));
  }
  EXPECT_FAILS(as_xt<double>(x), "as_xt", "f32");
}

TEST(Xtensor, AViewKeepsItsStorageAlive) {
  const auto view = as_xt<float>(full({100}, 3.0));
  const Tensor next = zeros({100});
  EXPECT_EQ(xt::sum(view)(), 300);
}

TEST(Xtensor, AdoptsAContainerThatIsMovedIn) {
  xt::xarray<double> array = {{1, 2, 3}, {4, 5, 6}};
  const double* elements = array.data();
  EXPECT_NE(from_xt(array).values<double>().data(), elements);
  EXPECT_EQ(from_xt(std::move(array)).values<double>().data(), elements);
  EXPECT_THAT(from_xt(xt::xtensor<float, 2, xt::layout_type::column_major>{{1, 2}, {3, 4}}),
              has_values({1, 2, 3, 4}));
  EXPECT_THAT(from_xt(xt::arange<int>(3)), is_identical(arange(3)));
}

TEST(Xtensor, MapsSeveralTensors) {
  const auto product = [](const auto& a, const auto& b) { return a * b; };
  EXPECT_THAT(map_xt(product, tensor({{1.0}, {2.0}}), tensor({3.0, 4.0})), has_values({3, 4, 6, 8}));
  EXPECT_FAILS(map_xt(product, ones({2}), ones({3})), "map_xt");
}

}  // namespace
}  // namespace gradus::test
