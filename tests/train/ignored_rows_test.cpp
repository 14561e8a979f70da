// A row that a class loss ignores gets no gradient, whatever its logits hold.
#include <gradus/gradus.hpp>
#include <gradus/tests/support/tensors.hpp>

#include <cmath>

namespace gradus::test {
namespace {

TEST(IgnoredRows, HaveAGradientOfZeroEvenIfTheirLogitsAreNotFinite) {
  // The classes are last, are moved there, and stay ahead of a wide dimension.
  for (const int64_t width : {1, 3, 20}) {
    for (const double odd : {-HUGE_VAL, HUGE_VAL, std::nan("")}) {
      for (const bool create_graph : {false, true}) {
        const Tensor logits = randn({2, 5, width}), labels = zeros({2, width}, DType::i64);
        logits[1].fill_(odd);
        labels[1].fill_(-100);
        logits.requires_grad_();
        const auto gradient = [&](const Tensor& loss) {
          return autograd::grad(loss, {logits}, {.create_graph = create_graph})[0].detach();
        };
        const Tensor expected =
            gradient(nll_loss(log_softmax(logits.slice(0, 0, 1), 1), labels.slice(0, 0, 1)));
        EXPECT_THAT(gradient(nll_loss(log_softmax(logits, 1), labels)), is_close(expected));
        EXPECT_THAT(gradient(cross_entropy(logits, labels, {.weight = rand({5}), .label_smoothing = 0.1}))[1],
                    is_close(zeros({5, width}), exactly));
      }
    }
  }
}

}  // namespace
}  // namespace gradus::test
