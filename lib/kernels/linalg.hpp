// LAPACK on real matrices with finite elements and any strides. Each call runs on one thread.
#pragma once

#include <gradus/lib/core/array.hpp>

#include <cmath>
#include <limits>

namespace gradus::kernel {

/// A square matrix, factored once for any number of systems.
class LuFactors {
 public:
  explicit LuFactors(const Array& a);

  [[nodiscard]] bool is_singular() const { return singular_; }
  /// a^-1 b, or a^-T b, for b [n, k].
  [[nodiscard]] Array solve(const Array& b, bool transposed) const;

 private:
  Array factors_, pivots_;
  Array row_scales_;  ///< The powers of two by which the rows were multiplied first.
  bool singular_ = false;
};

/// The shortest x [n, k] that minimizes |a x - b|, for a [m, n] and b [m, k].
Array least_squares(const Array& a, const Array& b);

/// Writes the ascending eigenvalues [n], contiguous, and the eigenvectors [n, n], as columns, of the
/// symmetric matrix whose lower triangle is that of `a`.
void eigh(const Array& values, const Array& vectors, const Array& a);

/// The Q of a square matrix's QR decomposition.
Array orthonormalize(const Array& a);

/// The workspace to allocate when LAPACK has asked for `reported` elements. It gives that count as a T, and
/// a float may have rounded it down.
template <class T>
double workspace_size(T reported) {
  return std::floor(std::nextafter(reported, std::numeric_limits<T>::infinity()));
}

}  // namespace gradus::kernel
