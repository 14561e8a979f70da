// The engine: one walk back through a graph. backward.cpp and grad.cpp drive it.
#pragma once

#include <gradus/autograd/context.hpp>
#include <gradus/autograd/engine/node_map.hpp>
#include <gradus/autograd/mode.hpp>

#include <algorithm>

namespace gradus::autograd {

/// What a node is to autograd::grad.
enum class Interest : std::uint8_t { none, on_path, target };

struct PassOptions {
  bool retain_graph = false;
  bool create_graph = false;
  NodeMap<Interest>* wanted = nullptr;  ///< If set, only the nodes of some interest get gradients.
};

/// An op waits from the moment that its result gets a gradient. A node is deeper than its inputs, so running
/// the deepest waiting op first runs each one after all that use it, with no topological sort.
///
///     Pass pass(output, gradient, options);
///     while (const auto ready = pass.next()) pass.run(*ready->node, std::move(ready->value));
///
/// The sums are kept here and not in the nodes, so passes may nest. With retain_graph a pass changes no node,
/// and several threads may then walk one graph at once.
class Pass {
 public:
  Pass(Node& root, Tensor gradient, const PassOptions& options) : root_(root), options_(options) {
    waiting_.reserve(usual_waiting);
    schedule(root) = std::move(gradient);
  }

  /// The next op, whose gradient is now complete; null when only leaves are left.
  NodeMap<Tensor>::Entry* next() {
    if (waiting_.empty()) return nullptr;
    std::ranges::pop_heap(waiting_);
    const std::size_t position = waiting_.back().position;
    waiting_.pop_back();
    return &gradients_.at(position);
  }

  /// Calls an op's backward function, which adds to the gradients of its inputs.
  void run(Node& node, Tensor gradient);

  /// The sum of what each node has been sent so far.
  NodeMap<Tensor>& gradients() { return gradients_; }

 private:
  friend class Context;

  struct Waiting {
    std::uint32_t depth, position;  // in gradients_; it breaks ties the same way in every run
    auto operator<=>(const Waiting&) const = default;
  };
  static constexpr std::size_t usual_waiting = 8;

  /// Makes an op wait, if it doesn't yet, and returns the node's gradient so far for the caller to add to.
  Tensor& schedule(Node& node) {
    const auto position = static_cast<std::uint32_t>(gradients_.position_of(node));
    Tensor& total = gradients_.at(position).value;
    if (!total.defined() && !node.is_leaf()) {
      waiting_.push_back({node.depth, position});
      std::ranges::push_heap(waiting_);
    }
    return total;
  }

  Node& root_;
  PassOptions options_;
  NodeMap<Tensor> gradients_;
  pool::Vector<Waiting> waiting_;  // a heap, with the deepest on top

  // NaNs are looked for in the gradients that ops send, not in the ops that compute those.
  bool finds_nans_ = detail::modes.anomaly;
  DetectAnomaly anomaly_off_{false};
  GradMode recording_{options_.create_graph};
};

/// The gradient that a pass from `output` starts with: `given`, once checked, or else 1.
Tensor initial_gradient(const char* op, const Tensor& output, const Tensor& given);

/// Whether nobody else can see a gradient's elements, so that the engine may write into them.
inline bool is_private(const Tensor& gradient) {
  return gradient.impl().unique() && gradient.impl().node == nullptr && gradient.array().is_exclusive();
}

/// Gives a gradient the form in which users get it, with a copy only where needed.
inline void make_private_and_contiguous(Tensor& gradient) {
  if (!gradient.is_contiguous() || !is_private(gradient))
    gradient = Tensor(gradient.array().copy(gradient.dtype()));
}

void add_in_place(const Tensor& total, const Tensor& gradient);

}  // namespace gradus::autograd
