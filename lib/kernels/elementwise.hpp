// The list of elementwise kernels.
#pragma once

#include <gradus/lib/kernels/loop.hpp>

namespace gradus::kernel {

/// The elementwise formulas. `a` and `b` are Constants; `g` is the gradient of the result `y`.
enum class Formula : std::uint8_t {
  // For every type. Comparisons give booleans.
  add,
  subtract,
  multiply,
  minimum,
  maximum,
  power,
  negate,
  abs,
  sign,
  equal,
  not_equal,
  less,
  less_equal,
  is_finite,
  is_zero,
  where,  // (condition, x, y)
  // For reals.
  divide,
  add_scaled,  // x + a y
  squared_difference,
  cube,
  reciprocal,
  clamp,  // to [a, b]
  floor,
  ceil,
  round,
  power_of_two_floor,  // the normal power of two at or below x; 1 unless x is positive and finite
  sqrt,
  rsqrt,
  exp,
  expm1,
  log,
  log1p,
  sin,
  cos,
  erf,
  tanh,
  sigmoid,
  relu,
  leaky_relu,  // slope a
  elu,         // alpha a
  gelu,
  silu,
  softplus,              // beta a, threshold b
  huber,                 // (x, y), delta a
  binary_cross_entropy,  // (logit, target, the weight of the positive part)
  // First derivatives in one pass, from (g, y).
  fused_tanh_gradient,  // for products that never store x
  relu_gradient,
  // From (g, y, x).
  tanh_gradient,
  sigmoid_gradient,
  // From (g, x).
  leaky_relu_gradient,
  elu_gradient,
  gelu_gradient,
  silu_gradient,
  softplus_gradient,
  clamp_gradient,
};

/// out = formula(inputs...). The inputs have one type, `where`'s condition aside, and broadcast to `out`.
void apply(Formula formula, const Array& out, Inputs inputs, Constants constants = {});

struct CostedKernel {
  RowKernel run;
  int cost;
};

/// The formula's kernel and its work for each element, for code that has rows of its own. Pass it
/// `max_inputs` pointers.
CostedKernel row_kernel(Formula formula, DType dtype);

/// The kernel that copies a row into another type.
RowKernel conversion(DType to, DType from);

}  // namespace gradus::kernel
