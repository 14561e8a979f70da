// Runs a Sequential's layers in fewer passes over memory, with the same result.
#pragma once

#include <gradus/lib/kernels/matmul/matrix.hpp>
#include <gradus/nn/module.hpp>

namespace gradus::nn::detail {

/// Layers to call in order, with three rewrites: a Linear or a convolution applies the ReLU or Tanh after it
/// itself, a BatchNorm the ReLU or SiLU, and max-pooling goes before a ReLU that precedes it. The layers are
/// not owned.
class FusedChain {
 public:
  void append(Module& layer);
  Tensor operator()(const Tensor& x) const;

 private:
  struct Step {
    Module* layer;
    Tensor (*call)(Module& layer, const Tensor& x, Activation activation);
    Activation activation = Activation::none;
  };

  std::vector<Step> steps_;
  Module* previous_ = nullptr;  // the latest layer, whether or not it has a step of its own
};

}  // namespace gradus::nn::detail
