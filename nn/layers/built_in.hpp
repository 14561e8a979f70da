// The base of the library's own layers, which lets a derived class override forward().
#pragma once

#include <gradus/lib/kernels/matmul/matrix.hpp>
#include <gradus/nn/layer.hpp>

namespace gradus::nn::detail {

// Each layer overrides one forward() and hides the others, as it should.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Woverloaded-virtual"

/// A layer whose forward(x, more...) is virtual. A derived class's forward() with almost that signature would
/// hide it and never run, so those signatures are compile errors.
template <class Derived, class Result = Tensor, class... More>
class BuiltIn : public Layer<Derived> {
 public:
  virtual Result forward(const Tensor& x, const More&... more) const = 0;

 private:
  /// The layers that can apply an activation make this final, so that it isn't overridden by mistake.
  virtual Result forward(const Tensor&, Activation) const { fail("this layer applies no activation"); }

  struct Never {};
  using OnlyX = std::conditional_t<(sizeof...(More) > 0), Tensor, Never>;

  virtual Result forward(const Tensor&, const More&...) = delete;  // make your forward() const
  virtual Result forward(Tensor, More...) const = delete;          // take const references
  virtual Result forward(Tensor, More...) = delete;                // take const references, and be const
  virtual Result forward(const OnlyX&) const = delete;             // take all of the base's arguments
  virtual Result forward(const OnlyX&) = delete;                   // take all of the base's arguments
};

#pragma GCC diagnostic pop

/// Lists the two as parameters, so that a plain tensor in the place of an absent one is no silent buffer.
inline void visit_weight_and_bias(Visitor& visit, const Tensor& weight, const Tensor& bias,
                                  Role role = Role::matrix) {
  for (const Tensor* tensor : {&weight, &bias}) {
    if (tensor->defined() && !tensor->impl().is_parameter) tensor->impl().replaced_parameter = true;
  }
  visit("weight", weight, role);
  visit("bias", bias);
}

}  // namespace gradus::nn::detail
