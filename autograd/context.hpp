// The interface between an op's backward function and the engine.
#pragma once

#include <gradus/autograd/node.hpp>

namespace gradus::autograd {

class Pass;

/// What a backward function is given.
class Context {
 public:
  /// The gradient of the op's result. It may be strided, and others may share it.
  [[nodiscard]] const Tensor& grad() const { return grad_; }
  /// Saved tensor number `i`. It is an Error if that was changed in place since.
  [[nodiscard]] const Tensor& saved(std::size_t i) const {
    if (i >= node_.saved.size() || node_.saved[i].is_output || node_.saved[i].has_changed())
      return checked_saved(i);
    return node_.saved[i].tensor;
  }
  /// Whether anybody wants the gradient of input `i`.
  [[nodiscard]] bool needs(std::size_t i) const {
    return i < node_.inputs.size() && node_.inputs[i] && (!is_selective_ || is_wanted(i));
  }
  /// The shape of an input that needs its gradient.
  [[nodiscard]] const Shape& input_shape(std::size_t i) const {
    if (i >= node_.inputs.size() || !node_.inputs[i])
      fail(node_.name, ": input ", i, " needs no gradient, so its shape was not kept");
    return node_.inputs[i]->shape;
  }

  /// Hands over input i's gradient; the engine sums away what was broadcast. Undefined means zero.
  void send(std::size_t i, Tensor gradient) const;
  /// The same for one gradient of each input.
  void send_all(std::span<Tensor> gradients) const;
  /// Whether input i has been given a gradient in this pass, by any op.
  [[nodiscard]] bool has_gradient(std::size_t i) const;
  /// Input i's gradient so far (zeros at first, dense), to add to in place instead of sending. For ops that
  /// touch a small part of a large input, and only while !is_grad_enabled().
  [[nodiscard]] Tensor accumulator(std::size_t i) const;
  /// An uninitialized tensor laid out like grad(), for a kernel that reads each element of grad() before it
  /// writes the same one here: that is grad() itself where nobody else can see it.
  [[nodiscard]] Tensor reuse_grad() const;

 private:
  friend class Pass;
  Context(Pass& pass, Node& node, bool is_selective, Tensor grad)
      : pass_(pass), node_(node), is_selective_(is_selective), grad_(std::move(grad)) {}
  [[nodiscard]] bool is_wanted(std::size_t i) const;
  [[nodiscard]] const Tensor& checked_saved(std::size_t i) const;

  Pass& pass_;
  Node& node_;
  bool is_selective_;  // autograd::grad wants only some gradients
  Tensor grad_;
  mutable Tensor output_;  // the saved output, with its history back on
};

}  // namespace gradus::autograd
