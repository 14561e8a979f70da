#pragma once

#include <gradus/lib/kernels/matmul/matrix.hpp>
#include <gradus/nn/layers/built_in.hpp>
#include <gradus/nn/module_list.hpp>

namespace gradus::nn {

/// Layers named "0", "1", ..., each given the result of the one before.
///
/// It spares passes over memory where that changes no result: a Linear or a convolution applies the ReLU or
/// Tanh after it itself, and max-pooling goes before a ReLU that precedes it.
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
    schedule(added);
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

  Tensor forward(const Tensor& x) const override;
  void members(Visitor& visit) override { layers_.members(visit); }

 private:
  struct Step {
    Module* layer;
    Tensor (*fused)(Module& layer, const Tensor& x, Activation activation);  ///< Null if it takes none.
    Activation activation = Activation::none;

    Tensor operator()(const Tensor& x) const;
  };

  [[nodiscard]] const ModuleList<>& layers() const {
    detail::check_not_moved(*this);
    return layers_;
  }
  void schedule(Module& layer);

  ModuleList<> layers_;
  std::vector<Step> steps_;
};

}  // namespace gradus::nn
