#include <gradus/autograd/record.hpp>

#include <gradus/autograd/leaf_hook.hpp>
#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/reductions.hpp>

#include <algorithm>
#include <memory>

namespace gradus::autograd {

constinit thread_local detail::Modes detail::modes;

void Node::spend() noexcept {
  for (Saved& entry : saved) entry.tensor = {};
  if (drop != nullptr) std::exchange(drop, nullptr)(function);
  spent = true;
}

// Ending a node ends its inputs, so a long chain would overflow the stack. The outermost call does all the
// work, and the others only add to its list.
void destroy(Node* node) noexcept {
  [[gnu::tls_model("initial-exec")]] static constinit thread_local Node* waiting = nullptr;
  [[gnu::tls_model("initial-exec")]] static constinit thread_local bool working = false;
  node->next_to_destroy = std::exchange(waiting, node);
  if (std::exchange(working, true)) return;
  while (waiting != nullptr) {
    Node* next = std::exchange(waiting, waiting->next_to_destroy);
    const std::size_t size = next->block_size;
    next->spend();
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

Tensor detail::attach_node(const char* name, const Tensor& output, TensorList inputs, TensorList saved,
                           std::size_t function_size) {
  // A result that others can see, such as an input handed straight back, keeps its own history.
  bool fresh = output.impl().unique() && output.impl().node == nullptr;
  for (std::size_t i = 0; i < inputs.size(); ++i) fresh = fresh && !inputs[i].is_same(output);
  Tensor result = fresh ? output : output.detach();
  for (std::size_t i = 0; leaf_hook != nullptr && i < inputs.size(); ++i) {
    if (inputs[i].defined() && inputs[i].requires_grad() && inputs[i].is_leaf()) leaf_hook(name, inputs[i]);
  }

  const std::size_t saved_at = sizeof(Node) + inputs.size() * sizeof(Ref<Node>);
  const std::size_t function_at =
      round_up(saved_at + saved.size() * sizeof(Saved), alignof(std::max_align_t));
  auto* block = static_cast<std::byte*>(pool::allocate(function_at + function_size));
  Node* node = new (block) Node(output.shape(), output.dtype());
  result.impl().node = node;
  result.impl().requires_grad = true;
  node->name = name;
  node->block_size = function_at + function_size;
  node->function = block + function_at;

  node->inputs = {reinterpret_cast<Ref<Node>*>(block + sizeof(Node)), inputs.size()};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Node* input = inputs[i].defined() ? inputs[i].node() : nullptr;
    new (&node->inputs[i]) Ref<Node>(input != nullptr ? Ref<Node>::share(input) : Ref<Node>());
    if (input != nullptr) node->depth = std::max(node->depth, input->depth + 1);
  }

  for (std::size_t i = 0; i < saved.size(); ++i) {
    const Tensor& tensor = saved[i];
    const bool is_output = tensor.is_same(output);
    auto* entries = reinterpret_cast<Saved*>(block + saved_at);
    new (entries + i) Saved{is_output ? tensor.detach() : tensor,
                            tensor.defined() ? tensor.array().storage().version : 0, is_output};
    node->saved = {entries, i + 1};
  }
  return result;
}

const Tensor& Context::saved(std::size_t i) const {
  if (i >= node_.saved.size()) fail(node_.name, ": asked for saved tensor ", i, " of ", node_.saved.size());
  const Saved& entry = node_.saved[i];
  if (entry.tensor.defined() && entry.tensor.array().storage().version != entry.version) {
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

const Shape& Context::input_shape(std::size_t i) const {
  if (!needs(i)) fail(node_.name, ": input ", i, " needs no gradient, so its shape was not kept");
  return node_.inputs[i]->shape;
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
