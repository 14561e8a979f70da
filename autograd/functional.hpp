// Jacobians and Hessians of functions.
#pragma once

#include <gradus/autograd/tensor.hpp>

#include <functional>

namespace gradus::autograd {

using UnaryFunction = std::function<Tensor(const Tensor&)>;

struct JacobianOptions {
  bool create_graph = false;  ///< Record the result, so that it can be differentiated in turn.
};

/// The derivative of each element of f(x) by each element of x, with f(x)'s dimensions followed by x's.
Tensor jacobian(const UnaryFunction& f, const Tensor& x, JacobianOptions options = {});

/// The second derivatives of a function with a one-element result, with x's dimensions twice.
Tensor hessian(const UnaryFunction& f, const Tensor& x, JacobianOptions options = {});

}  // namespace gradus::autograd
