// Making and ending graph nodes, each in one block of the pool.
#include <gradus/autograd/node.hpp>

#include <memory>

namespace gradus::autograd {
namespace {

// Whether the op's result is a view of a leaf, which an optimizer may change under it.
bool is_view_of_leaf(const Tensor& output, TensorList inputs) {
  return inputs.size() == 1 && &inputs[0].array().storage() == &output.array().storage() &&
         inputs[0].node()->result_version == Node::any_version;
}

Saved save_for(const Tensor& output, const Tensor& tensor) {
  if (!tensor.defined()) return {};
  const bool is_output = tensor.is_same(output);
  return {is_output ? tensor.detach() : tensor, tensor.array().storage().version, is_output};
}

}  // namespace

Node* Node::create_leaf(const Shape& shape, DType dtype) {
  return new (pool::allocate(sizeof(Node))) Node(shape, dtype);
}

// The block holds the node, its inputs, its saved tensors and its backward function, in that order.
Node* Node::create(const char* name, const Tensor& output, TensorList inputs, TensorList saved,
                   std::size_t function_size) {
  const std::size_t saved_offset = sizeof(Node) + inputs.size() * sizeof(Ref<Node>);
  const std::size_t function_offset =
      round_up(saved_offset + saved.size() * sizeof(Saved), function_alignment);
  auto* block = static_cast<std::byte*>(pool::allocate(function_offset + function_size));

  Node* node = new (block) Node(output.shape(), output.dtype());
  node->name = name;
  node->block_size_ = function_offset + function_size;
  node->inputs = {reinterpret_cast<Ref<Node>*>(block + sizeof(Node)), inputs.size()};
  node->saved = {reinterpret_cast<Saved*>(block + saved_offset), saved.size()};
  node->function_ = block + function_offset;
  if (!is_view_of_leaf(output, inputs)) node->result_version = output.array().storage().version;

  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Node* source = inputs[i].defined() ? inputs[i].node() : nullptr;
    new (&node->inputs[i]) Ref<Node>(source != nullptr ? Ref<Node>::share(source) : Ref<Node>());
    if (source == nullptr) continue;
    node->depth = std::max(node->depth, source->depth + 1);
    if (source->is_overwritten(inputs[i])) node->has_overwritten_input = true;
  }
  for (std::size_t i = 0; i < saved.size(); ++i) new (&node->saved[i]) Saved(save_for(output, saved[i]));
  return node;
}

void Node::spend() noexcept {
  for (Saved& entry : std::exchange(saved, {})) entry.~Saved();
  if (destroy_function_ != nullptr) std::exchange(destroy_function_, nullptr)(function_);
  spent = true;
}

// Ending a node ends its inputs, so a long chain would overflow the stack. The outermost call does all the
// work, and the nested ones only add to its list.
void Node::destroy(Node* node) noexcept {
  [[gnu::tls_model("initial-exec")]] static constinit thread_local Node* waiting = nullptr;
  [[gnu::tls_model("initial-exec")]] static constinit thread_local bool is_nested = false;
  node->next_to_destroy_ = std::exchange(waiting, node);
  if (std::exchange(is_nested, true)) return;
  while (waiting != nullptr) {
    Node* next = std::exchange(waiting, waiting->next_to_destroy_);
    const std::size_t size = next->block_size_;
    if (!next->spent) next->spend();
    std::destroy(next->inputs.begin(), next->inputs.end());
    next->~Node();
    pool::release(next, size);
  }
  is_nested = false;
}

}  // namespace gradus::autograd
