// Asking the engine for gradients, and following its backward passes.
#pragma once

#include <gradus/autograd/record.hpp>

namespace gradus::autograd {

struct GradOptions {
  Tensor grad_output{};       ///< Weights the output's elements; needed if it has more than one.
  bool retain_graph = false;  ///< Keep what the graph saved, for another pass. create_graph implies it.
  bool create_graph = false;  ///< Record the gradients, so that they can be differentiated in turn.
  bool allow_unused = false;  ///< An input that the output doesn't depend on gets an undefined tensor.
};

/// The gradient of `output` for each input. No tensor's .grad() changes.
std::vector<Tensor> grad(const Tensor& output, TensorList inputs, const GradOptions& options = {});

/// The same into `gradients`, which has a place for each input. It takes nothing from the heap.
void grad_into(std::span<Tensor> gradients, const Tensor& output, TensorList inputs,
               const GradOptions& options = {});

/// The leaves that `output` depends on; compare them with Tensor::node().
std::vector<const Node*> leaves(const Tensor& output);

/// Follows the backward() calls of the thread that made it, for as long as it lives.
class GradientObserver {
 public:
  GradientObserver();
  GradientObserver(const GradientObserver&) = delete;
  GradientObserver& operator=(const GradientObserver&) = delete;
  virtual ~GradientObserver();

  /// `leaf.grad` has received all that this pass will give it.
  virtual void on_gradient(const Node& leaf) = 0;

  /// For the engine: tells this observer and all that are older.
  void notify_all(const Node& leaf);

 private:
  GradientObserver* previous_;
};

}  // namespace gradus::autograd
