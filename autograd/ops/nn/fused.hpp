// Higher derivatives for fused ops.
#pragma once

#include <gradus/autograd/engine.hpp>
#include <gradus/autograd/ops/support.hpp>

namespace gradus::ops {

/// Gives a fused op its higher derivatives, by differentiating `definition`: the same op written in ordinary
/// ones. The op's first N saved tensors must be its N inputs.
template <std::size_t N, class Definition>
void differentiate_definition(const Context& c, const Definition& definition) {
  // Views stand in for the inputs, so that each gets a partial derivative even if one depends on another.
  std::array<Tensor, N> inputs;
  pool::Vector<Tensor> wanted;
  for (std::size_t i = 0; i < N; ++i) {
    inputs[i] = c.needs(i) ? wanted.emplace_back(c.saved(i).expand(c.input_shape(i))) : c.saved(i);
  }
  const std::vector<Tensor> gradients =
      autograd::grad(std::apply(definition, inputs), wanted, {.grad_output = c.grad(), .create_graph = true});
  for (std::size_t i = 0, next = 0; i < N; ++i) {
    if (c.needs(i)) c.send(i, gradients[next++]);
  }
}

}  // namespace gradus::ops
