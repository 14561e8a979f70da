#pragma once

#include <gradus/autograd/leaf_hook.hpp>
#include <gradus/autograd/mode.hpp>
#include <gradus/autograd/node.hpp>

#include <initializer_list>

namespace gradus::autograd {

/// Names a tensor for the length of one call.
struct TensorRef {
  TensorRef(const Tensor& named) : tensor(&named) {}
  const Tensor* tensor;
};

/// `{a, b}`, a vector or a span of tensors, for the length of one call.
class TensorList {
 public:
  TensorList() = default;
  TensorList(const std::initializer_list<TensorRef>& list) : TensorList(std::data(list), list.size(), true) {}
  template <std::size_t N>
  TensorList(const std::array<TensorRef, N>& list) : TensorList(list.data(), N, true) {}
  TensorList(std::span<const Tensor> list) : TensorList(list.data(), list.size(), false) {}
  template <class Allocator>
  TensorList(const std::vector<Tensor, Allocator>& list) : TensorList(std::span(list)) {}

  [[nodiscard]] std::size_t size() const { return size_; }
  const Tensor& operator[](std::size_t i) const {
    return by_ref_ ? *static_cast<const TensorRef*>(items_)[i].tensor : static_cast<const Tensor*>(items_)[i];
  }

 private:
  TensorList(const void* items, std::size_t size, bool by_ref)
      : items_(items), size_(static_cast<std::uint32_t>(size)), by_ref_(by_ref) {}

  // Two words, so that it is passed in registers.
  const void* items_ = nullptr;
  std::uint32_t size_ = 0;
  bool by_ref_ = false;
};

/// The tensors that an op's backward function will ask for, written inside the call of record(). They may be
/// inputs, the output, by-products or undefined.
template <class... Tensors>
std::array<TensorRef, sizeof...(Tensors)> save(const Tensors&... tensors) {
  return {TensorRef(tensors)...};
}

class Pass;
namespace detail {
void send_all(const Context& context, std::span<Tensor> gradients);
}

/// What a backward function is given.
class Context {
 public:
  /// The gradient of the op's result. It may be strided, and others may share it.
  [[nodiscard]] const Tensor& grad() const { return grad_; }
  /// Saved tensor number `i`. It is an Error if that was changed in place since.
  [[nodiscard]] const Tensor& saved(std::size_t i) const {
    if (i >= node_.saved.size() || node_.saved[i].is_output || node_.saved[i].has_changed())
      return unusual_saved(i);
    return node_.saved[i].tensor;
  }
  /// Whether anybody wants the gradient of input `i`.
  [[nodiscard]] bool needs(std::size_t i) const {
    return i < node_.inputs.size() && node_.inputs[i] && (!has_targets_ || leads_to_target(i));
  }
  /// The shape of an input that needs its gradient.
  [[nodiscard]] const Shape& input_shape(std::size_t i) const {
    if (i >= node_.inputs.size() || !node_.inputs[i]) fail_unneeded(i);
    return node_.inputs[i]->shape;
  }

  /// Hands over input i's gradient; the engine sums away what was broadcast. Undefined means zero.
  void send(std::size_t i, Tensor gradient) const;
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
  friend void detail::send_all(const Context& context, std::span<Tensor> gradients);
  Context(Pass& pass, Node& node, bool has_targets, Tensor grad)
      : pass_(pass), node_(node), has_targets_(has_targets), grad_(std::move(grad)) {}
  [[nodiscard]] bool leads_to_target(std::size_t i) const;
  [[nodiscard]] const Tensor& unusual_saved(std::size_t i) const;
  [[noreturn]] void fail_unneeded(std::size_t i) const;

  Pass& pass_;
  Node& node_;
  bool has_targets_;
  Tensor grad_;
  mutable Tensor output_;  // the saved output, with its history back on
};

/// Whether an op on these inputs would be recorded. Undefined inputs are passed over.
inline bool is_recorded(TensorList inputs) {
  if (!is_grad_enabled()) return false;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].defined() && inputs[i].requires_grad()) return true;
  }
  return false;
}

namespace detail {

bool has_nan(const Tensor& x);
void check_for_nan(const char* name, const Tensor& output, TensorList inputs);
void report_leaves(const char* name, TensorList inputs);

// Inline, so that an op for which nanoseconds count can have these loops unrolled over its own arguments.
inline Tensor attach_node(const char* name, const Tensor& output, TensorList inputs, TensorList saved,
                          std::size_t function_size) {
  if (leaf_hook != nullptr) [[unlikely]]
    report_leaves(name, inputs);
  const std::size_t saved_at = sizeof(Node) + inputs.size() * sizeof(Ref<Node>);
  const std::size_t function_at = (saved_at + saved.size() * sizeof(Saved) + 15) / 16 * 16;
  auto* block = static_cast<std::byte*>(pool::allocate(function_at + function_size));
  auto* edges = reinterpret_cast<Ref<Node>*>(block + sizeof(Node));
  auto* entries = reinterpret_cast<Saved*>(block + saved_at);
  TensorImpl& made = output.impl();

  // A result that others can see, such as an input handed straight back, keeps its own history.
  bool is_fresh = made.unique() && made.node == nullptr;
  std::uint32_t depth = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& input = inputs[i];
    Node* source = input.defined() ? input.node() : nullptr;
    is_fresh = is_fresh && !input.is_same(output);
    if (source != nullptr && source->depth > depth) depth = source->depth;
    new (edges + i) Ref<Node>(source != nullptr ? Ref<Node>::share(source) : Ref<Node>());
  }
  for (std::size_t i = 0; i < saved.size(); ++i) {
    const Tensor& tensor = saved[i];
    const std::uint64_t version = tensor.defined() ? tensor.array().storage().version : 0;
    if (tensor.is_same(output)) [[unlikely]] {
      new (entries + i) Saved{tensor.detach(), version, true};
    } else {
      new (entries + i) Saved{tensor, version, false};
    }
  }

  Node* node = new (block) Node(made.array.shape(), made.array.dtype());
  node->name = name;
  node->depth = depth + 1;
  node->inputs = {edges, inputs.size()};
  node->saved = {entries, saved.size()};
  node->function = block + function_at;
  node->block_size = function_at + function_size;
  Tensor result = is_fresh ? output : output.detach();
  result.impl().node = node;
  result.impl().requires_grad = true;
  return result;
}

template <class Backward>
void call(void* function, const Context& context) {
  Backward& backward = *static_cast<Backward*>(function);
  using Result = decltype(backward(context));
  if constexpr (std::is_void_v<Result>) {
    backward(context);
  } else if constexpr (std::convertible_to<Result, Tensor>) {
    Tensor gradient = backward(context);
    send_all(context, {&gradient, 1});
  } else {
    auto gradients = backward(context);
    send_all(context, gradients);
  }
}

}  // namespace detail

/// Makes `output` the differentiable result of an op on `inputs`. `name` is a string literal.
///
/// `backward(context)` returns the gradient of the one input, or a std::array or std::vector with one for
/// each input (undefined where not needed), or nothing after calling context.send(). If it is written in
/// differentiable ops, the op has derivatives of every order.
template <class Backward>
Tensor record(const char* name, const Tensor& output, TensorList inputs, TensorList saved,
              Backward backward) {
  static_assert(alignof(Backward) <= 16);
  if (detail::modes.anomaly) detail::check_for_nan(name, output, inputs);
  if (!is_recorded(inputs) || !is_real(output.dtype())) return output;
  Tensor result = detail::attach_node(name, output, inputs, saved, sizeof(Backward));
  Node& node = *result.impl().node;
  new (node.function) Backward(std::move(backward));
  node.call = detail::call<Backward>;
  if constexpr (!std::is_trivially_destructible_v<Backward>) {
    node.drop = [](void* function) { static_cast<Backward*>(function)->~Backward(); };
  }
  return result;
}

/// The same for an op that saves nothing.
template <class Backward>
Tensor record(const char* name, const Tensor& output, TensorList inputs, Backward backward) {
  return record(name, output, inputs, TensorList(), std::move(backward));
}

/// For the backward function of a fused op: an Error, naming the op, if a second derivative is being taken.
void require_first_order(const char* name);

}  // namespace gradus::autograd
