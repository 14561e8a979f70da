#include <gradus/nn/sequential.hpp>

#include <gradus/nn/layers/activations.hpp>
#include <gradus/nn/layers/convolution.hpp>
#include <gradus/nn/layers/linear.hpp>
#include <gradus/nn/layers/pooling.hpp>

#include <typeinfo>

namespace gradus::nn {
namespace {

/// Exactly that type: a class derived from it may do anything.
template <class L>
bool is_exactly(const Module& layer) {
  return typeid(layer) == typeid(L);
}

/// A dilated window may see nothing but padding, and its -inf must not meet a ReLU.
template <class Pool>
bool commutes_with_relu(const Module& layer) {
  return is_exactly<Pool>(layer) && static_cast<const Pool&>(layer).options.dilation == 1;
}

template <class L>
Tensor call_fused(Module& layer, const Tensor& x, Activation activation) {
  return static_cast<L&>(layer)(x, activation);
}

}  // namespace

void Sequential::schedule(Module& layer) {
  const Activation activation = is_exactly<ReLU>(layer)   ? Activation::relu
                                : is_exactly<Tanh>(layer) ? Activation::tanh
                                                          : Activation::none;
  Step* last = steps_.empty() ? nullptr : &steps_.back();
  if (activation != Activation::none && last != nullptr && last->fused != nullptr &&
      last->activation == Activation::none) {
    last->activation = activation;
    return;
  }

  const bool pools = commutes_with_relu<MaxPool1d>(layer) || commutes_with_relu<MaxPool2d>(layer);
  if (pools && last != nullptr && is_exactly<ReLU>(layers_[-2])) {
    // After the pooling the ReLU has a fraction of the elements to see.
    if (std::exchange(last->activation, Activation::none) == Activation::none) steps_.pop_back();
    steps_.push_back({&layer, nullptr});
    steps_.push_back({&layers_[-2], nullptr});
    return;
  }

  steps_.push_back({&layer, is_exactly<Linear>(layer)   ? call_fused<Linear>
                            : is_exactly<Conv1d>(layer) ? call_fused<Conv1d>
                            : is_exactly<Conv2d>(layer) ? call_fused<Conv2d>
                                                        : nullptr});
}

Tensor Sequential::Step::operator()(const Tensor& x) const {
  return fused != nullptr ? fused(*layer, x, activation) : (*layer)(x);
}

Tensor Sequential::forward(const Tensor& x) const {
  if (steps_.empty()) {
    detail::check_not_moved(*this);
    return x;
  }
  Tensor y = steps_.front()(x);
  for (const Step& step : std::span(steps_).subspan(1)) y = step(y);
  return y;
}

}  // namespace gradus::nn
