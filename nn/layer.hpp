#pragma once

#include <gradus/nn/check.hpp>
#include <gradus/nn/module.hpp>

#include <utility>

namespace gradus::nn {
namespace detail {

/// Throws the Error that is being handled again, with `layer` added to the path in its text.
[[noreturn]] void rethrow_from(const Module& layer, const Error& error);

template <class L, class... Arguments>
using ForwardResult = decltype(std::declval<L&>().forward(std::declval<Arguments>()...));

}  // namespace detail

/// A module that maps one tensor to another, as those in a Sequential do.
template <class M>
concept TensorToTensor = std::derived_from<M, Module> && requires(M& layer, const Tensor& x) {
  { layer.forward(x) } -> std::convertible_to<Tensor>;
};

/// The base of every layer: `struct Block : nn::Layer<Block>`. It gives the call operator, which passes its
/// arguments to Block::forward and puts the layer's path into any Error.
template <class Derived>
class Layer : public Module {
 public:
  template <class... Arguments, class Self = Derived>
  detail::ForwardResult<Self, Arguments...> operator()(Arguments&&... arguments) {
    return run(static_cast<Self&>(*this), std::forward<Arguments>(arguments)...);
  }
  template <class... Arguments, class Self = const Derived>
  detail::ForwardResult<Self, Arguments...> operator()(Arguments&&... arguments) const {
    return run(static_cast<Self&>(*this), std::forward<Arguments>(arguments)...);
  }

 private:
  template <class Self, class... Arguments>
  static decltype(auto) run(Self& self, Arguments&&... arguments) {
    try {
      const detail::Call announced(self);
      return self.forward(std::forward<Arguments>(arguments)...);
    } catch (const Error& error) {
      detail::rethrow_from(self, error);
    }
  }

  Tensor call(const Tensor& x) override {
    if constexpr (TensorToTensor<Derived>) {
      return (*this)(x);
    } else {
      return Module::call(x);
    }
  }
};

}  // namespace gradus::nn
