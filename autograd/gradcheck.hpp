// Checking gradients against finite differences.
#pragma once

#include <gradus/autograd/tensor.hpp>

#include <functional>
#include <utility>

namespace gradus::autograd {

struct GradcheckOptions {
  double eps = 1e-6;  ///< The step of the central differences.
  double atol = 1e-5, rtol = 1e-3;
  int order = 1;  ///< Derivatives are checked up to this order.
};

using Function = std::function<Tensor(const std::vector<Tensor>&)>;

/// Compares the gradients of f with finite differences, for each input that requires a gradient. Those inputs
/// must be f64. They are nudged in place and restored, so f may also reach them another way, as a model
/// reaches its parameters. Returns true, or throws an Error that names the first derivative that is wrong.
bool gradcheck(const Function& f, const std::vector<Tensor>& inputs, const GradcheckOptions& options = {});

namespace detail {

template <class F, std::size_t... I>
Tensor call_on_list(const F& f, const std::vector<Tensor>& x, std::index_sequence<I...> /*positions*/) {
  if constexpr (requires { f(x[I]...); }) {
    return f(x[I]...);
  } else {
    return f(x);
  }
}

}  // namespace detail

/// The same for a function that takes its tensors one by one: `gradcheck(matmul, {a, b})`.
template <class F, std::size_t N>
bool gradcheck(const F& f, const Tensor (&inputs)[N], const GradcheckOptions& options = {}) {
  const Function on_list = [&f](const std::vector<Tensor>& x) {
    return detail::call_on_list(f, x, std::make_index_sequence<N>());
  };
  return gradcheck(on_list, std::vector<Tensor>(inputs, inputs + N), options);
}

}  // namespace gradus::autograd
