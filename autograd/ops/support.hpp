// What the library's own ops share: checks of their arguments, and the way to the elementwise kernels.
#pragma once

#include <gradus/autograd/factories.hpp>
#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/record.hpp>
#include <gradus/lib/kernels/elementwise.hpp>
#include <gradus/lib/kernels/matmul/matrix.hpp>

namespace gradus::ops {

using autograd::Context;
using autograd::record;
using kernel::Formula;

/// autograd::save with no check of by-products: the library's ops take care of their own higher derivatives.
template <class... Tensors>
std::array<autograd::TensorRef, sizeof...(Tensors)> save(const Tensors&... tensors) {
  return autograd::save(tensors...);
}

/// The type of tensors that must be real and alike. Undefined ones after the first are skipped.
[[gnu::always_inline]] inline DType real_dtype(const char* op, autograd::TensorList tensors) {
  const DType dtype = tensors[0].dtype();
  if (!is_real(dtype)) fail(op, ": expected f32 or f64, got ", dtype, "; convert with .to()");
  for (std::size_t i = 1; i < tensors.size(); ++i) {
    if (tensors[i].defined() && tensors[i].dtype() != dtype) {
      fail(op, ": got both ", dtype, " and ", tensors[i].dtype(), "; convert one with .to()");
    }
  }
  return dtype;
}
/// `x`, as f32 if it is integer or boolean.
inline Tensor promote_to_real(const Tensor& x) { return is_real(x.dtype()) ? x : x.to(DType::f32); }
/// An Error unless `x` is undefined or of this shape.
void check_optional_shape(const char* op, const char* argument, const Tensor& x, const Shape& shape);
[[noreturn]] void fail_loss_shapes(const char* op, const Tensor& input, const Tensor& target);
/// An Error, which suggests a reshape where one would do, unless the shapes are equal.
inline void check_loss_shapes(const char* op, const Tensor& input, const Tensor& target) {
  if (input.shape() != target.shape()) fail_loss_shapes(op, input, target);
}
/// A contiguous array, or an undefined one for an undefined tensor.
inline Array contiguous_or_none(const Tensor& x) { return x.defined() ? x.array().contiguous() : Array(); }

/// Uninitialized, with its dimensions in the same order in memory as those of `model`.
inline Tensor empty_laid_out_as(const Array& model, DType dtype) {
  if (model.is_contiguous() || model.repeats_elements()) return empty(model.shape(), dtype);
  return Tensor(Array(model.shape(), dtype, model.strides()));
}
/// The formula's result, unrecorded: broadcast, and laid out as the first input of full size.
Tensor compute(const char* op, Formula formula, DType dtype, kernel::Inputs inputs,
               kernel::Constants constants = {});
/// Room for an elementwise gradient, laid out like `x`. It may be c.grad() itself: see Context::reuse_grad().
Tensor empty_gradient_like(const Context& c, const Tensor& x);
/// formula(c.grad(), x) in one pass, for a backward function whose result is not recorded.
Tensor fused_gradient(const Context& c, Formula formula, const Tensor& x, kernel::Constants constants = {});
/// The gradient before a fused activation, whose result was saved as number `output`.
Tensor gradient_before(Activation activation, const Context& c, std::size_t output);

/// Sends the gradients of a function of input 0 minus input 1, given that of input 0.
inline void send_opposites(const Context& c, Tensor gradient) {
  if (c.needs(1)) c.send(1, -gradient);
  c.send(0, std::move(gradient));
}
/// The permutation that undoes `order`.
Dims inverse_permutation(const Dims& order);

enum class Keep : std::uint8_t { input, output };

/// A real function of each element, which saves its input or its output for `backward`.
template <class Backward>
Tensor unary(const char* op, Formula formula, const Tensor& x, Keep keep, Backward backward,
             kernel::Constants constants = {}) {
  if (!is_real(x.dtype())) return unary(op, formula, x.to(DType::f32), keep, backward, constants);
  const Tensor y = compute(op, formula, x.dtype(), {&x.array()}, constants);
  return record(op, y, {x}, save(keep == Keep::input ? x : y), backward);
}

}  // namespace gradus::ops
