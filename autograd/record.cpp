#include <gradus/autograd/record.hpp>

#include <gradus/autograd/leaf_hook.hpp>
#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/reductions.hpp>

#include <algorithm>
#include <memory>

namespace gradus::autograd {

constinit thread_local detail::Modes detail::modes;

void Node::spend() noexcept {
  for (Saved& entry : std::exchange(saved, {})) entry.~Saved();
  if (drop != nullptr) std::exchange(drop, nullptr)(function);
  spent = true;
}

// Ending a node ends its inputs, so a long chain would overflow the stack. The outermost call does all the
// work, and the others only add to its list.
[[gnu::flatten]] void destroy(Node* node) noexcept {
  [[gnu::tls_model("initial-exec")]] static constinit thread_local Node* waiting = nullptr;
  [[gnu::tls_model("initial-exec")]] static constinit thread_local bool working = false;
  node->next_to_destroy = std::exchange(waiting, node);
  if (std::exchange(working, true)) return;
  while (waiting != nullptr) {
    Node* next = std::exchange(waiting, waiting->next_to_destroy);
    const std::size_t size = next->block_size;
    if (!next->spent) next->spend();
    std::destroy(next->inputs.begin(), next->inputs.end());
    next->~Node();
    pool::release(next, size);
  }
  working = false;
}

bool detail::has_nan(const Tensor& x) {
  const DetectAnomaly off(false);
  return x.defined() && is_real(x.dtype()) && any(isnan(x)).item() != 0;
}

void detail::check_for_nan(const char* name, const Tensor& output, TensorList inputs) {
  if (!has_nan(output)) return;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (has_nan(inputs[i]))
      fail(name, ": input ", i, " of shape ", inputs[i].shape(), " already holds a NaN");
  }
  fail(name, ": the forward pass yields a NaN in a result of shape ", output.shape());
}

void detail::report_leaves(const char* name, TensorList inputs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].defined() && inputs[i].requires_grad() && inputs[i].is_leaf()) leaf_hook(name, inputs[i]);
  }
}

const Tensor& Context::unusual_saved(std::size_t i) const {
  if (i >= node_.saved.size()) fail(node_.name, ": asked for saved tensor ", i, " of ", node_.saved.size());
  const Saved& entry = node_.saved[i];
  if (entry.has_changed()) {
    fail(node_.name, ": a tensor of shape ", entry.tensor.shape(),
         " that its gradient needs was changed in place after the forward pass; call backward() before "
         "step()");
  }
  if (!entry.is_output || !is_grad_enabled()) return entry.tensor;
  if (!output_.defined()) {
    output_ = entry.tensor.detach();
    node_.retain();
    output_.impl().node = &node_;
    output_.impl().requires_grad = true;
  }
  return output_;
}

void Context::fail_unneeded(std::size_t i) const {
  fail(node_.name, ": input ", i, " needs no gradient, so its shape was not kept");
}

void detail::send_all(const Context& context, std::span<Tensor> gradients) {
  const Node& node = context.node_;
  if (gradients.size() != node.inputs.size()) {
    fail(node.name, ": the backward function returned ", gradients.size(), " gradients for ",
         node.inputs.size(), " inputs");
  }
  for (std::size_t i = 0; i < gradients.size(); ++i) context.send(i, std::move(gradients[i]));
}

void require_first_order(const char* name) {
  if (is_grad_enabled())
    fail(name, ": this fused op has a first derivative only, so create_graph can't pass through it");
}

}  // namespace gradus::autograd
