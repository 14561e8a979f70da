// Sequential, a chain of layers.
#pragma once

#include <gradus/nn/fusion.hpp>
#include <gradus/nn/layers/built_in.hpp>
#include <gradus/nn/module_list.hpp>

namespace gradus::nn {

/// Layers named "0", "1", ..., each given the result of the one before.
class Sequential : public detail::BuiltIn<Sequential> {
 public:
  Sequential() = default;
  template <TensorToTensor... Layers>
  explicit Sequential(Layers... layers) {
    (push_back(std::move(layers)), ...);
  }

  template <TensorToTensor Added>
  Added& push_back(Added layer) {
    detail::check_not_moved(*this);
    Added& added = layers_.push_back(std::move(layer));
    chain_.append(added);
    return added;
  }

  [[nodiscard]] int64_t size() const { return layers().size(); }
  /// A negative index counts from the end.
  Module& operator[](int64_t index) const { return layers()[index]; }
  /// The same, as the type that the layer has: `net.at<nn::Linear>(0).weight`.
  template <class Wanted>
  [[nodiscard]] Wanted& at(int64_t index) const {
    return layers().at<Wanted>(index);
  }
  [[nodiscard]] auto begin() const { return layers().begin(); }
  [[nodiscard]] auto end() const { return layers().end(); }

  Tensor forward(const Tensor& x) const override {
    detail::check_not_moved(*this);
    return chain_(x);
  }
  void members(Visitor& visit) override { layers_.members(visit); }

 private:
  [[nodiscard]] const ModuleList<>& layers() const {
    detail::check_not_moved(*this);
    return layers_;
  }

  ModuleList<> layers_;
  detail::FusedChain chain_;  // calls them
};

}  // namespace gradus::nn
