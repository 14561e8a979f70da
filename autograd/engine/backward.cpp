// Tensor::backward, which adds a pass's gradients to the leaves, and the observers that follow it.
#include <gradus/autograd/engine.hpp>
#include <gradus/autograd/engine/pass.hpp>

namespace gradus::autograd {
namespace {

[[gnu::tls_model("initial-exec")]] constinit thread_local GradientObserver* newest_observer = nullptr;

// Moves a leaf's gradient from the pass into its .grad().
void store_in_leaf(Node& node, Tensor& gradient) {
  if (!node.is_leaf() || !gradient.defined()) return;
  if (node.grad.defined()) {
    add_in_place(node.grad, std::exchange(gradient, {}));
  } else {
    make_private_and_contiguous(gradient);
    node.grad = std::move(gradient);
  }
  if (newest_observer != nullptr) newest_observer->notify_all(node);
}

// Stores each leaf's gradient as soon as its last user has run, so that observers can start on it.
[[gnu::noinline]] void run_observed(Pass& pass, Node& root) {
  UseCounts uses_left(root);
  while (const auto ready = pass.next()) {
    Node& node = *ready->node;
    pass.run(node, std::move(ready->value));
    for (const Ref<Node>& input : node.inputs) {
      if (input && --uses_left[*input] == 0) store_in_leaf(*input, pass.gradients()[*input]);
    }
  }
}

}  // namespace

GradientObserver::GradientObserver() : previous_(std::exchange(newest_observer, this)) {}

GradientObserver::~GradientObserver() {
  GradientObserver** link = &newest_observer;  // observers need not end in the order they began
  while (*link != nullptr && *link != this) link = &(*link)->previous_;
  if (*link == this) *link = previous_;
}

void GradientObserver::notify_all(const Node& leaf) {
  for (GradientObserver* observer = this; observer != nullptr; observer = observer->previous_)
    observer->on_gradient(leaf);
}

}  // namespace gradus::autograd

namespace gradus {

// Unless it is observed, the leaves change only at the end, so an exception leaves them as they were.
void Tensor::backward(const Tensor& gradient, BackwardOptions options) const {
  Tensor initial = autograd::initial_gradient("backward", *this, gradient);
  autograd::Pass pass(*node(), std::move(initial), {.retain_graph = options.retain_graph});
  if (autograd::newest_observer != nullptr) autograd::run_observed(pass, *node());
  while (const auto ready = pass.next()) pass.run(*ready->node, std::move(ready->value));
  if (gradient.defined()) {  // it may be some leaf's .grad(), which is about to change
    for (auto& [reached, total] : pass.gradients()) {
      if (total.defined()) autograd::make_private_and_contiguous(total);
    }
  }
  for (auto& [reached, total] : pass.gradients()) autograd::store_in_leaf(*reached, total);
}

}  // namespace gradus
