// Random shapes, layouts and compositions, against finite differences and naive loops.

#include <gradus/tests/support/properties.hpp>
#include <gradus/tests/support/tensors.hpp>

#include <algorithm>
#include <numeric>

namespace gradus::test {
namespace {

/// Calls `f(line)` with each line of `x` along `dim`, and returns what it leaves in them.
template <class F>
Tensor map_lines(const Tensor& x, int64_t dim, const F& f) {
  const Tensor moved = x.transpose(dim, -1);
  std::vector<double> values = moved.to_vector<double>();
  for (std::size_t first = 0; first < values.size(); first += x.size(dim))
    f(std::span(values).subspan(first, x.size(dim)));
  return tensor(values, x.dtype()).reshape(moved.shape()).transpose(dim, -1);
}

TEST(Properties, ComposedOpsAgreeWithFiniteDifferences) {
  using Rule = Tensor (*)(const Tensor&, const Tensor&);
  const std::vector<Rule> rules = {
      [](auto& a, auto& b) { return a * b; },
      [](auto& a, auto& b) { return tanh(a) - b; },
      [](auto& a, auto& b) { return a / (1 + square(b)); },
      [](auto& a, auto& b) { return softmax(a, -1) + mean(b, 0, true); },
      [](auto& a, auto& b) { return cumsum(flip(a, 0), -1) * sigmoid(b); },
      [](auto& a, auto& b) { return sin(a) * logsumexp(b); },
      [](auto& a, auto& b) { return cat({a, a * 2}, -1).slice(-1, 1, INT64_MAX, 2) + gelu(b); },
      [](auto& a, auto& b) { return stack({a, a})[1] + b.slice(0, 0, 1); },
      [](auto& a, auto& b) { return index_select(a, 0, zeros({a.size(0)}, DType::i64)) + b; },
  };
  check_property(40, [&] {
    const Shape shape = any_shape(1, 3, 1, 3);
    const std::vector<Tensor> inputs = {any_layout(randn(shape, DType::f64)).requires_grad_(),
                                        randn(any_broadcast_source(shape), DType::f64).requires_grad_()};
    std::vector<std::array<int64_t, 3>> steps(between(1, 5));
    for (int64_t made = 2; auto& step : steps) {
      step = {between(0, std::ssize(rules) - 1), made - 1, between(0, made - 1)};
      ++made;
    }
    const auto program = [&](std::vector<Tensor> values) {
      for (const auto& [rule, a, b] : steps) values.push_back(rules[rule](values[a], values[b]));
      return values.back();
    };
    RC_ASSERT(autograd::gradcheck(program, inputs, {.order = 2}));
  });
}

TEST(Properties, BroadcastingIgnoresTheLayout) {
  check_property(200, [] {
    const Shape shape = between(0, 2) == 0 ? any_shape(2, 2, 20, 130) : any_shape(0, 4, 0, 11);
    const DType type = any_real_type();
    const Tensor a = any_layout(randn(shape, type)), b = any_layout(randn(any_broadcast_source(shape), type));
    std::vector<double> expected = a.to_vector<double>();
    const std::vector<double> other = b.expand(shape).to_vector<double>();
    for (std::size_t i = 0; i < expected.size(); ++i) expected[i] -= other[i];
    RC_ASSERT(difference(a - b, expected) == "");
    RC_ASSERT(difference(a.sub_(b), expected) == "");
  });
}

TEST(Properties, ScansAndSortsAgreeWithTheStandardLibrary) {
  check_property(100, [] {
    const Shape shape = between(0, 1) == 0 ? any_shape(1, 3, 1, 7) : any_shape(1, 2, 1, 300);
    const Tensor x = any_layout((randn(shape) * 20).to(static_cast<DType>(between(0, 2))));
    const int64_t dim = between(0, x.dim() - 1), k = between(0, 1) == 0 ? 1 : between(0, x.size(dim));
    const auto accumulate = [](std::span<double> line) {
      std::partial_sum(line.begin(), line.end(), line.begin());
    };
    RC_ASSERT(difference(cumsum(x, dim), map_lines(x, dim, accumulate)) == "");
    const Tensor order = map_lines(x, dim, [](std::span<double> line) {
                           std::vector<double> places(line.size());
                           std::iota(places.begin(), places.end(), 0);
                           std::stable_sort(places.begin(), places.end(),
                                            [&](std::size_t i, std::size_t j) { return line[i] > line[j]; });
                           std::copy(places.begin(), places.end(), line.begin());
                         }).to(DType::i64);
    RC_ASSERT(difference(argsort(x, dim, true), order) == "");
    RC_ASSERT(difference(topk(x, k, dim).indices, order.slice(dim, 0, k)) == "");
  });
}

TEST(Properties, ScatterAddIsTheAdjointOfGather) {
  check_property(100, [] {
    const Tensor x = any_layout(randn(any_shape(1, 3, 1, 40), DType::f64));
    const int64_t dim = between(0, x.dim() - 1);
    const Shape shape = x.shape().with(dim, between(0, 40));
    const Tensor index = any_layout(randint(x.size(dim), any_broadcast_source(shape))).expand(shape);
    const Tensor y = any_layout(randn(shape, DType::f64));
    RC_ASSERT(
        difference(sum(gather(x, dim, index) * y), sum(x * scatter_add(zeros_like(x), dim, index, y))) == "");
  });
}

}  // namespace
}  // namespace gradus::test
