#pragma once

#include <gradus/lib/array.hpp>

// LAPACK on real matrices with finite elements and any strides. Each call runs on one thread.
namespace gradus::kernel {

/// a^-1 b for a [n, n] and b [n, k], or an undefined array if `a` is singular.
Array solve(const Array& a, const Array& b);

/// The shortest x [n, k] that minimizes |a x - b|, for a [m, n] and b [m, k].
Array least_squares(const Array& a, const Array& b);

/// Writes the ascending eigenvalues [n] and the eigenvectors [n, n], as columns, of the symmetric matrix
/// whose lower triangle is that of `a`.
void eigh(const Array& values, const Array& vectors, const Array& a);

/// The Q of a square matrix's QR decomposition.
Array orthonormalize(const Array& a);

}  // namespace gradus::kernel
