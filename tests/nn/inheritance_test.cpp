#include <gradus/gradus.hpp>
#include <gradus/tests/support/tensors.hpp>

namespace gradus::test {
namespace {

/// A library layer that adds 100 to its result.
template <class Base>
struct Raised : Base {
  using Base::Base;
  Tensor forward(const Tensor& x) const override { return Base::forward(x) + 100; }
};

struct Zeroed : nn::Linear {
  Zeroed() : Linear(2, 2) {
    nn::init::zeros_(weight);
    nn::init::zeros_(bias);
  }
};

struct Twice : nn::Layer<Twice> {
  Tensor forward(const Tensor& x) const { return 2 * x; }
};

struct Open : nn::Layer<Open> {
  virtual Tensor forward(const Tensor& x) const { return x; }
};

template <class Base>
struct Thrice : Base {
  Tensor forward(const Tensor& x) const { return 3 * x; }  // NOLINT(modernize-use-override)
};

template <class Member>
struct Holder : nn::Layer<Holder<Member>> {
  Tensor forward(const Tensor& x) { return member(x); }
  void members(nn::Visitor& visit) override { visit("member", member); }

  Member member;
};

template <class Base>
void expect_raised(Raised<Base> layer, const Tensor& x) {
  const Tensor expected = layer.Base::forward(x) + 100;
  EXPECT_THAT(layer(x), is_identical(expected));
  EXPECT_THAT(static_cast<nn::Module&>(layer)(x), is_identical(expected));
  const nn::Sequential fusable(std::move(layer), nn::ReLU());
  EXPECT_THAT(fusable(x), is_identical(expected));
}

TEST(Inheritance, AnOverrideOfALibraryLayerRunsEverywhere) {
  expect_raised(Raised<nn::Linear>(2, 3), ones({2}));
  expect_raised(Raised<nn::Conv2d>(1, 2, 2), ones({1, 3, 3}));
  expect_raised(Raised<nn::MaxPool1d>(2), ones({1, 4}));
  expect_raised(Raised<nn::Sequential>(nn::Linear(2, 2), nn::Tanh()), ones({2}));

  struct Halved : nn::MSELoss {
    Tensor forward(const Tensor& x, const Tensor& y) const override { return nn::MSELoss::forward(x, y) / 2; }
  };
  EXPECT_THAT(Halved()(ones({2}), zeros({2})), has_values({0.5}));
}

TEST(Inheritance, AClassMayAddJustAConstructor) {
  struct Same : Twice {};
  EXPECT_THAT(Zeroed()(ones({2})), has_values({0, 0}));
  EXPECT_THAT(nn::Sequential(Zeroed(), nn::Sigmoid(), Same())(ones({2})), has_values({1, 1}));
  EXPECT_EQ(Holder<Zeroed>().parameters().size(), 2);
}

TEST(Inheritance, AForwardThatHidesAnotherIsAnError) {
  Thrice<Twice> hidden;
  EXPECT_FAILS(nn::check(hidden, ones({1})), "Thrice::forward would never run");
  EXPECT_FAILS(nn::Sequential(Thrice<Twice>()), "Thrice::forward would never run");
  EXPECT_FAILS(Holder<Thrice<Twice>>().parameters(), "Thrice::forward would never run");
  EXPECT_THAT(nn::Sequential(Thrice<Open>())(ones({1})), has_values({3}));
}

TEST(Inheritance, AnotherLayersBaseIsAnError) {
  using Copied = Thrice<nn::Layer<Twice>>;
  Copied layer;
  const char* expected = "Thrice derives from nn::Layer<Twice>; its base must be nn::Layer<Thrice>";
  EXPECT_FAILS(layer(ones({1})), expected);
  EXPECT_FAILS(nn::check(layer, ones({1})), expected);
  EXPECT_FAILS(nn::Sequential(Copied())(ones({1})), expected);
}

TEST(Inheritance, ASlicedLayerIsAnError) {
  nn::Linear plain(2, 2);
  plain = Raised<nn::Linear>(2, 2);
  EXPECT_FAILS(plain(ones({2})), "a Raised was moved into a plain Linear");
  EXPECT_FAILS(nn::Sequential(std::move(plain), nn::ReLU())(ones({2})), "sliced");
}

}  // namespace
}  // namespace gradus::test
