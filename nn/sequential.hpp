// Sequential, a chain of layers, and Lambda, which lets a plain function be one of them.
#pragma once

#include <gradus/nn/fusion.hpp>
#include <gradus/nn/layers/built_in.hpp>
#include <gradus/nn/module_list.hpp>

namespace gradus::nn {

/// Layers named "0", "1", ..., each given the result of the one before. `net[0]` is the first, and
/// `net.at<nn::Linear>(0)` is the same as its own type.
class Sequential : public ModuleList<Module, detail::BuiltIn<Sequential>> {
 public:
  Sequential() = default;
  template <TensorToTensor... Layers>
  explicit Sequential(Layers... layers) {
    (push_back(std::move(layers)), ...);
  }

  template <TensorToTensor Added>
  Added& push_back(Added layer) {
    Added& added = ModuleList::push_back(std::move(layer));
    chain_.append(added);
    return added;
  }

  Tensor forward(const Tensor& x) const override {
    detail::check_not_moved(*this);
    return chain_(x);
  }

 private:
  detail::FusedChain chain_;  // Calls them in order, some pairs as one op: see fusion.hpp.
};

/// A function without parameters as a layer: `nn::Lambda([](const Tensor& x) { return sin(x); })`.
template <class Function>
struct Lambda : Layer<Lambda<Function>> {
  explicit Lambda(Function f) : function(std::move(f)) {}

  Tensor forward(const Tensor& x) const { return function(x); }

  Function function;
};

}  // namespace gradus::nn
