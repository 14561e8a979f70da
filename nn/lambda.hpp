// Lambda, a plain function as a layer.
#pragma once

#include <gradus/nn/layer.hpp>

namespace gradus::nn {

/// A function without parameters as a layer: `nn::Lambda([](const Tensor& x) { return sin(x); })`.
template <class Function>
struct Lambda : Layer<Lambda<Function>> {
  explicit Lambda(Function f) : function(std::move(f)) {}

  Tensor forward(const Tensor& x) const { return function(x); }

  Function function;
};

}  // namespace gradus::nn
