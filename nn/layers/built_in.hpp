// The base of the library's own layers: a Layer whose forward() a derived class can override.
//
// It also turns a slip into a compile error. Without `const` this would override nothing, and never run:
//
//     struct Positive : nn::Linear { Tensor forward(const Tensor& x) { ... } };
#pragma once

#include <gradus/lib/kernels/matmul/matrix.hpp>
#include <gradus/nn/layer.hpp>
#include <gradus/nn/layers/support.hpp>

namespace gradus::nn::detail {

// Each layer overrides one forward() and hides the others, as it should.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Woverloaded-virtual"

/// `BuiltIn<Linear>` maps a tensor to a tensor. A layer with another result, or with more arguments after x,
/// names their types: `BuiltIn<LSTM, LSTMResult, LSTMState>`.
template <class Derived, class Result = Tensor, class... More>
class BuiltIn : public Layer<Derived> {
 public:
  virtual Result forward(const Tensor& x, const More&... more) const = 0;

 private:
  // The near misses. The compiler refuses to override one, and quotes its line with the cure.
  struct Unused {};
  using XAlone = std::conditional_t<(sizeof...(More) > 0), Tensor, Unused>;

  virtual Result forward(const Tensor&, const More&...) = delete;  // make your forward() const
  virtual Result forward(Tensor, More...) const = delete;          // take const references
  virtual Result forward(Tensor, More...) = delete;                // take const references, and be const
  virtual Result forward(const XAlone&) const = delete;            // take all of the base's arguments
  virtual Result forward(const XAlone&) = delete;                  // take all of the base's arguments
  /// Linear and the convolutions make this one final, to the same end.
  virtual Result forward(const Tensor&, Activation) const { fail("this layer applies no activation"); }
};

#pragma GCC diagnostic pop

}  // namespace gradus::nn::detail
