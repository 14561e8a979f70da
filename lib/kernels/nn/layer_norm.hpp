// The kernels of layer and RMS normalization.
#pragma once

#include <gradus/lib/core/array.hpp>

namespace gradus::kernel {

/// Normalizes each run of `length` elements in contiguous arrays. The weight and the bias may be undefined.
struct RowNorm {
  int64_t length;
  double eps;
  bool centers;  ///< LayerNorm subtracts the mean; RMSNorm doesn't.
};

/// `statistics` [rows, 2] gets each row's mean and 1 / sqrt(variance + eps). Gives up, and returns false, if
/// a row is not well conditioned (see conditioning.hpp).
[[nodiscard]] bool normalize_rows(const RowNorm& norm, const Array& y, const Array& statistics,
                                  const Array& x, const Array& weight, const Array& bias);

/// `dx` may be `dy`. `d_affine` [2, length] gets the gradients of the weight and of the bias.
void normalize_rows_gradient(const RowNorm& norm, const Array& dx, const Array& d_affine, const Array& dy,
                             const Array& statistics, const Array& x, const Array& weight);

}  // namespace gradus::kernel
