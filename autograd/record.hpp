// autograd::record, which makes a computed tensor the differentiable result of an op.
#pragma once

#include <gradus/autograd/context.hpp>
#include <gradus/autograd/mode.hpp>

namespace gradus::autograd {

template <std::size_t N>
struct SavedTensors : std::array<TensorRef, N> {};

/// The tensors that an op's backward function will ask for, written inside the call of record(). They may be
/// inputs, the output, by-products or undefined.
template <class... Tensors>
SavedTensors<sizeof...(Tensors)> save(const Tensors&... tensors) {
  return {{TensorRef(tensors)...}};
}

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

/// Returns `output` with `node`, unless null, as its history, and tells whoever watches this thread's ops.
Tensor finish_op(const char* name, const Tensor& output, TensorList inputs, Node* node);

/// An Error if a second derivative would take for a constant a tensor that the op computed from its inputs.
void check_by_product(const char* name, const Tensor& saved);

/// Runs a backward function, and sends on what it returns.
template <class Backward>
void run_backward(Backward& backward, const Context& context) {
  using Result = decltype(backward(context));
  if constexpr (std::is_void_v<Result>) {
    backward(context);
  } else if constexpr (std::convertible_to<Result, Tensor>) {
    Tensor gradient = backward(context);
    context.send_all({&gradient, 1});
  } else {
    auto gradients = backward(context);
    context.send_all(gradients);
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
  Node* node = nullptr;
  if (is_recorded(inputs) && is_real(output.dtype())) {
    auto function = [f = std::move(backward)](const Context& c) mutable { detail::run_backward(f, c); };
    node = Node::create_op(name, output, inputs, saved, std::move(function));
  }
  return detail::finish_op(name, output, inputs, node);
}

/// The same with save()'s tensors, whose by-products are checked before a second derivative passes.
template <std::size_t N, class Backward>
Tensor record(const char* name, const Tensor& output, TensorList inputs, const SavedTensors<N>& saved,
              Backward backward) {
  std::array<bool, N> is_input{};
  for (std::size_t i = 0; i < N; ++i) is_input[i] = inputs.contains(*saved[i].tensor);
  return record(name, output, inputs, TensorList(saved),
                [=, f = std::move(backward)](const Context& c) mutable {
                  for (std::size_t i = 0; is_grad_enabled() && i < N; ++i) {
                    if (!is_input[i]) detail::check_by_product(name, c.saved(i));
                  }
                  return f(c);
                });
}

/// The same for an op that saves nothing.
template <class Backward>
Tensor record(const char* name, const Tensor& output, TensorList inputs, Backward backward) {
  return record(name, output, inputs, TensorList(), std::move(backward));
}

/// For the backward function of a fused op: an Error, naming the op, if a second derivative is being taken.
void require_first_order(const char* name);

}  // namespace gradus::autograd
