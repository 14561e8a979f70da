#pragma once

#include <gradus/autograd/tensor.hpp>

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

/// One recorded op, or a leaf. Its inputs, saved tensors and backward function follow it in one pool block.
class Node : public Counted {
 public:
  /// A leaf.
  Node(const Shape& result_shape, DType result_dtype) : shape(result_shape), dtype(result_dtype) {}

  const char* name = "leaf";
  Shape shape;  ///< Of the result, and so of its gradient.
  DType dtype;
  bool spent = false;           ///< A backward pass has freed what the op saved.
  std::uint32_t depth = 0;      ///< The longest way down to a leaf.
  std::span<Ref<Node>> inputs;  ///< Null where an input needs no gradient.
  std::span<Saved> saved;
  Tensor grad;  ///< A leaf's.

  void* function = nullptr;
  void (*call)(void* function, const Context& context) = nullptr;
  void (*drop)(void* function) = nullptr;  ///< Null if the function holds nothing to free.

  std::size_t block_size = sizeof(Node);
  Node* next_to_destroy = nullptr;

  [[nodiscard]] bool is_leaf() const { return depth == 0; }
  /// Frees the saved tensors and whatever the backward function holds.
  void spend() noexcept;
  static void destroy(Node* node) noexcept { autograd::destroy(node); }
};

}  // namespace gradus::autograd
