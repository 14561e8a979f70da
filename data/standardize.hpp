// Shifts and scales each column to mean 0 and variance 1.
#pragma once

#include <gradus/autograd/tensor.hpp>

namespace gradus::data {

/// Fit it on the training rows alone.
struct Standardizer {
  /// Over the first dimension, dividing by n and leaving NaNs out. A constant column gets a scale of 1.
  static Standardizer fit(const Tensor& rows);

  [[nodiscard]] Tensor apply(const Tensor& x) const;
  /// Back to the original units.
  [[nodiscard]] Tensor invert(const Tensor& z) const;

  Tensor mean, scale;  ///< With the shape of one row.
};

/// Fits and applies at once.
Tensor standardize(const Tensor& rows);

}  // namespace gradus::data
