// Which neighbouring layers are fused or swapped.
#include <gradus/nn/fusion.hpp>

#include <gradus/nn/layers/activations.hpp>
#include <gradus/nn/layers/convolution.hpp>
#include <gradus/nn/layers/linear.hpp>
#include <gradus/nn/layers/normalization.hpp>
#include <gradus/nn/layers/pooling.hpp>

namespace gradus::nn::detail {
namespace {

/// Exactly that type: a class derived from it may do anything.
template <class L>
bool is_exactly(const Module* layer) {
  return layer != nullptr && typeid(*layer) == typeid(L);
}

Activation activation_of(const Module* layer) {
  if (is_exactly<ReLU>(layer)) return Activation::relu;
  return is_exactly<Tanh>(layer) ? Activation::tanh : Activation::none;
}

/// A dilated window may see nothing but padding, and its -inf must not meet a ReLU.
template <class Pool>
bool commutes_with_relu(const Module* layer) {
  return is_exactly<Pool>(layer) && static_cast<const Pool*>(layer)->options.dilation == 1;
}

Tensor call_plain(Module& layer, const Tensor& x, Activation /*none*/) { return layer(x); }

template <class L>
Tensor call_fused(Module& layer, const Tensor& x, Activation activation) {
  return static_cast<L&>(layer)(x, activation);
}

auto caller_of(const Module* layer) {
  if (is_exactly<Linear>(layer)) return &call_fused<Linear>;
  if (is_exactly<Conv1d>(layer)) return &call_fused<Conv1d>;
  return is_exactly<Conv2d>(layer) ? &call_fused<Conv2d> : &call_plain;
}

template <class Norm, NormActivation activation>
Tensor call_norm(Module& layer, const Tensor& x, Activation /*none*/) {
  return static_cast<Norm&>(layer)(x, activation);
}

/// What calls a batch normalization and the activation after it, or null if they are other layers.
template <class Norm>
decltype(&call_plain) norm_caller(const Module* norm, const Module* next) {
  if (!is_exactly<Norm>(norm)) return nullptr;
  if (is_exactly<ReLU>(next)) return &call_norm<Norm, NormActivation::relu>;
  return is_exactly<SiLU>(next) ? &call_norm<Norm, NormActivation::silu> : nullptr;
}

}  // namespace

void FusedChain::append(Module& layer) {
  Module* previous = std::exchange(previous_, &layer);
  const bool is_max_pool = commutes_with_relu<MaxPool1d>(&layer) || commutes_with_relu<MaxPool2d>(&layer);
  const auto with_norm = is_exactly<BatchNorm1d>(previous) ? norm_caller<BatchNorm1d>(previous, &layer)
                                                           : norm_caller<BatchNorm2d>(previous, &layer);
  if (with_norm != nullptr) {
    steps_.back().call = with_norm;
  } else if (activation_of(&layer) != Activation::none && caller_of(previous) != call_plain) {
    steps_.back().activation = activation_of(&layer);
  } else if (is_max_pool && is_exactly<ReLU>(previous)) {
    // After the pooling the ReLU has a fraction of the elements to see.
    if (steps_.back().layer == previous) {
      steps_.pop_back();
    } else {
      steps_.back() = {steps_.back().layer, call_plain};
    }
    steps_.push_back({&layer, call_plain});
    steps_.push_back({previous, call_plain});
  } else {
    steps_.push_back({&layer, caller_of(&layer)});
  }
}

Tensor FusedChain::operator()(const Tensor& x) const {
  if (steps_.empty()) return x;
  Tensor y = steps_.front().call(*steps_.front().layer, x, steps_.front().activation);
  for (const Step& step : std::span(steps_).subspan(1)) y = step.call(*step.layer, y, step.activation);
  return y;
}

}  // namespace gradus::nn::detail
