// A node of the graph: one recorded op, or a leaf.
#pragma once

#include <gradus/autograd/tensor_list.hpp>

namespace gradus::autograd {

class Context;

/// A tensor that an op keeps for its backward function, and its version at that time.
struct Saved {
  Tensor tensor;
  std::uint64_t version = 0;
  bool is_output = false;  ///< Kept without its node, which would be a cycle.

  [[nodiscard]] bool has_changed() const {
    return tensor.defined() && tensor.array().storage().version != version;
  }
};

class Node : public Counted {
 public:
  static constexpr std::uint64_t any_version = UINT64_MAX;

  static Node* create_leaf(const Shape& shape, DType dtype);

  /// The node of the op that made `output`. `function(context)` is its backward function.
  template <class Function>
  static Node* create_op(const char* name, const Tensor& output, TensorList inputs, TensorList saved,
                         Function function) {
    static_assert(alignof(Function) <= function_alignment);
    Node* node = create(name, output, inputs, saved, sizeof(Function));
    new (node->function_) Function(std::move(function));
    node->call_function_ = [](void* f, const Context& context) { (*static_cast<Function*>(f))(context); };
    if constexpr (!std::is_trivially_destructible_v<Function>)
      node->destroy_function_ = [](void* f) { static_cast<Function*>(f)->~Function(); };
    return node;
  }

  /// Ends a node and all that only it kept alive.
  static void destroy(Node* node) noexcept;

  [[nodiscard]] bool is_leaf() const { return depth == 0; }
  /// Whether `result`, which this op made, has been changed in place since.
  [[nodiscard]] bool is_overwritten(const Tensor& result) const {
    return result_version != any_version && result_version != result.array().storage().version;
  }
  void backward(const Context& context) { call_function_(function_, context); }
  [[nodiscard]] bool holds_anything() const { return !saved.empty() || destroy_function_ != nullptr; }
  /// Frees the saved tensors and whatever the backward function holds.
  void spend() noexcept;

  const char* name = "leaf";
  Shape shape;  ///< Of the result, and so of its gradient.
  DType dtype;
  bool spent = false;                          ///< spend() has been called.
  bool has_overwritten_input = false;          ///< Its gradient would be wrong.
  std::uint32_t depth = 0;                     ///< The longest way down to a leaf.
  std::uint64_t result_version = any_version;  ///< Leaves and their views may change at will.
  std::span<Ref<Node>> inputs;                 ///< Null where an input needs no gradient.
  std::span<Saved> saved;
  Tensor grad;  ///< A leaf's.

 private:
  static constexpr std::size_t function_alignment = 16;

  Node(const Shape& result_shape, DType result_dtype) : shape(result_shape), dtype(result_dtype) {}
  static Node* create(const char* name, const Tensor& output, TensorList inputs, TensorList saved,
                      std::size_t function_size);

  // The backward function lies in the node's own block, where std::function would go to the heap.
  void* function_ = nullptr;
  void (*call_function_)(void* function, const Context& context) = nullptr;
  void (*destroy_function_)(void* function) = nullptr;
  std::size_t block_size_ = sizeof(Node);
  Node* next_to_destroy_ = nullptr;
};

}  // namespace gradus::autograd
