// The accurate path of the statistics and normalizations, in ordinary ops.
#include <gradus/autograd/ops/rescaling.hpp>

#include <gradus/autograd/ops/math.hpp>
#include <gradus/autograd/ops/reductions.hpp>
#include <gradus/autograd/ops/support.hpp>

namespace gradus::ops {

Rescaled rescale(const Tensor& x, const Dims& dims, double least_unit) {
  if (x.numel() == 0) return {x, ones({}, x.dtype())};
  const Tensor largest = maximum(amax(abs(x.detach()), dims, true), least_unit);
  const Tensor unit = compute("rescale", Formula::power_of_two_floor, x.dtype(), {&largest.array()});
  return {x / unit, unit};
}

Rescaled rescale_deviations(const Tensor& x, const Dims& dims, double least_unit) {
  if (x.numel() == 0) return rescale(x, dims);
  const Tensor data = x.detach(), low = amin(data, dims, true), high = amax(data, dims, true);
  // A rounded mean can lie outside the data. Data so wide that a subtraction could overflow needs no pivot.
  const Tensor pivot = where(isfinite(high - low), minimum(maximum(mean(data, dims, true), low), high), 0);
  const auto [shifted, unit, none] = rescale(x - pivot, dims, least_unit);
  const Tensor residual = mean(shifted, dims, true);
  return {shifted - residual, unit, pivot + residual.detach() * unit};
}

}  // namespace gradus::ops
