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

inline constexpr int64_t row_statistics = 3;

/// `statistics` [rows, row_statistics] gets what the gradient needs. Gives up, and returns false, if a row's
/// squares leave the range of the type.
[[nodiscard]] bool normalize_rows(const RowNorm& norm, const Array& y, const Array& statistics,
                                  const Array& x, const Array& weight, const Array& bias);

/// `dx` may be `dy`. `d_affine` [2, length] gets the gradients of the weight and of the bias.
void normalize_rows_gradient(const RowNorm& norm, const Array& dx, const Array& d_affine, const Array& dy,
                             const Array& statistics, const Array& x, const Array& weight);

}  // namespace gradus::kernel
