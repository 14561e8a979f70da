// The kernels of attention and softmax against simpler routes.
#include <gradus/lib/kernels/nn/dropout.hpp>
#include <gradus/tests/lib/kernels/reference.hpp>

namespace gradus::test {
namespace {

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

}  // namespace
}  // namespace gradus::test
