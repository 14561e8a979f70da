// nn::check, which finds what a layer's members() forgot.
#pragma once

#include <gradus/nn/layer.hpp>

namespace gradus::nn {

/// Runs `model(inputs...)` once, and throws an Error that describes each parameter or layer that a forward()
/// uses and members() forgot: it would not be trained, saved or switched to eval mode. Nothing is changed.
template <class Model, class... Inputs>
void check(Model& model, const Inputs&... inputs) {
  detail::check_forward_runs(model);
  detail::check_pass(model, [&] {
    const detail::Call call(model, inputs...);  // for a model with a call operator of its own
    static_cast<void>(model(inputs...));
  });
}

}  // namespace gradus::nn
