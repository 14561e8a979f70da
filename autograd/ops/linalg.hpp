// Dense linear algebra on one real matrix at a time. All of it is differentiable.
#pragma once

#include <gradus/autograd/tensor.hpp>

namespace gradus::linalg {

/// The x for which a x = b, for a [n, n] and b [n] or [n, k]. A singular matrix is an Error.
Tensor solve(const Tensor& a, const Tensor& b);

/// The x that minimizes |a x - b|, for a [m, n] and b [m] or [m, k]; of several, the shortest.
Tensor lstsq(const Tensor& a, const Tensor& b);

struct Eigensystem {
  Tensor eigenvalues;   ///< Ascending.
  Tensor eigenvectors;  ///< One in each column.
};
/// Of a symmetric matrix; only its lower triangle is read.
Eigensystem eigh(const Tensor& a);

}  // namespace gradus::linalg
