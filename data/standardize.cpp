// Each column's mean and standard deviation.
#include <gradus/data/standardize.hpp>

#include <gradus/autograd/factories.hpp>
#include <gradus/autograd/ops/arithmetic.hpp>

#include <algorithm>
#include <cmath>
#include <limits>

namespace gradus::data {
namespace {

void check_row_shape(const Tensor& x, const Shape& row) {
  if (x.dim() < row.size() || x.shape().sub(x.dim() - row.size(), x.dim()) != row) {
    fail("Standardizer: expected rows of shape ", row, ", got shape ", x.shape());
  }
}

}  // namespace

Standardizer Standardizer::fit(const Tensor& rows) {
  if (rows.dim() == 0 || rows.size(0) == 0)
    fail("Standardizer: expected at least one row, got shape ", rows.shape());
  const DType dtype = is_real(rows.dtype()) ? rows.dtype() : DType::f32;
  const Tensor x = rows.detach().to(dtype).contiguous();
  const int64_t height = x.size(0), width = x.numel() / height;

  // Welford's recurrence neither cancels far from zero nor finds a variance in a constant column. It runs in
  // a unit near the column's largest value, so that the squares stay in range.
  std::vector<double> unit(width, std::numeric_limits<double>::min()), count(width), mean(width),
      squares(width), scale(width);
  with_real_type(dtype, [&]<class T>(T) {
    for (int64_t i = 0; i < height; ++i) {
      const T* row = x.array().data<T>() + i * width;
      for (int64_t j = 0; j < width; ++j)
        unit[j] = std::max<double>(unit[j], std::abs(row[j]));  // skips a NaN
    }
    for (double& each : unit) each = std::exp2(std::logb(each));  // a power of two divides exactly
    for (int64_t i = 0; i < height; ++i) {
      const T* row = x.array().data<T>() + i * width;
      for (int64_t j = 0; j < width; ++j) {
        const bool known = !std::isnan(row[j]);
        const double value = known ? row[j] / unit[j] : mean[j], step = value - mean[j];
        count[j] += known ? 1 : 0;
        mean[j] += step / std::max(count[j], 1.0);
        squares[j] += step * (value - mean[j]);
      }
    }
    for (int64_t j = 0; j < width; ++j) {
      if (!std::isfinite(squares[j])) fail("Standardizer: column ", j, " holds an infinite value");
      const auto deviation = static_cast<T>(std::sqrt(squares[j] / count[j]) * unit[j]);
      scale[j] = deviation > 0 ? deviation : 1;
      mean[j] *= unit[j];
    }
  });
  const Shape row = x.shape().erased(0);
  return {tensor(mean, dtype).reshape(row), tensor(scale, dtype).reshape(row)};
}

Tensor Standardizer::apply(const Tensor& x) const {
  check_row_shape(x, mean.shape());
  return (x - mean) / scale;
}

Tensor Standardizer::invert(const Tensor& z) const {
  check_row_shape(z, mean.shape());
  return z * scale + mean;
}

Tensor standardize(const Tensor& rows) { return Standardizer::fit(rows).apply(rows); }

}  // namespace gradus::data
