// Making tensors of constants, ranges and random numbers.
#include <gradus/autograd/factories.hpp>

#include <gradus/autograd/profiler/profiler.hpp>
#include <gradus/lib/kernels/loop.hpp>
#include <gradus/lib/kernels/scan.hpp>

#include <algorithm>
#include <cmath>

namespace gradus {
namespace {

// A new tensor whose element number i is value(i), a Scalar.
template <class Value>
Tensor generate(const Shape& shape, DType dtype, const Value& value) {
  Tensor result = empty(shape, dtype);
  with_type(dtype, [&]<class T>(T) {
    T* out = result.array().data<T>();
    for (int64_t i = 0, count = result.numel(); i < count; ++i) out[i] = Scalar(value(i)).as<T>();
  });
  return result;
}

Tensor empty_real(const char* op, const Shape& shape, DType dtype) {
  if (!is_real(dtype)) fail(op, ": expected f32 or f64, got ", dtype);
  return empty(shape, dtype);
}

}  // namespace

Tensor full(const Shape& shape, Scalar value, std::optional<DType> dtype) {
  Tensor result = empty(shape, dtype.value_or(value.dtype()));
  kernel::fill(result.array(), value);
  return result;
}

Tensor zeros(const Shape& shape, DType dtype) { return full(shape, 0, dtype); }
Tensor ones(const Shape& shape, DType dtype) { return full(shape, 1, dtype); }

Tensor zeros_like(const Tensor& x) { return full_like(x, 0); }
Tensor ones_like(const Tensor& x) { return full_like(x, 1); }
Tensor full_like(const Tensor& x, Scalar value) { return full(x.shape(), value, x.dtype()); }

Tensor arange(Scalar stop, std::optional<DType> dtype) { return arange(0, stop, 1, dtype); }
Tensor arange(Scalar start, Scalar stop, std::optional<DType> dtype) { return arange(start, stop, 1, dtype); }

Tensor arange(Scalar start, Scalar stop, Scalar step, std::optional<DType> dtype) {
  const auto first = start.as<double>(), last = stop.as<double>(), stride = step.as<double>();
  const double steps = (last - first) / stride;
  if (!(steps >= 0 && steps < 0x1p56) || !std::isfinite(stride)) {
    fail("arange: can't go from ", first, " to ", last, " in steps of ", stride);
  }
  if (is_real(start.dtype()) || is_real(stop.dtype()) || is_real(step.dtype())) {
    const DType wanted = dtype.value_or(DType::f32);
    const Tensor ramp =
        empty({static_cast<int64_t>(std::ceil(steps))}, is_real(wanted) ? wanted : DType::f64);
    kernel::fill_ramp(ramp.array(), first, stride);
    return ramp.to(wanted);
  }
  const __int128_t from = start.as<int64_t>(), by = step.as<int64_t>();  // wide enough for any difference
  const auto count = static_cast<int64_t>((stop.as<int64_t>() - from + by - (by > 0 ? 1 : -1)) / by);
  Tensor ramp = empty({count}, dtype.value_or(DType::i64));
  kernel::fill_integer_ramp(ramp.array(), start.as<int64_t>(), step.as<int64_t>());
  return ramp;
}

Tensor rand(const Shape& shape, Generator& generator, DType dtype) {
  const Profiler::Scope timed("rand");
  Tensor result = empty_real("rand", shape, dtype);
  kernel::fill_uniform(result.array(), generator);
  return result;
}

Tensor randn(const Shape& shape, Generator& generator, DType dtype) {
  const Profiler::Scope timed("randn");
  Tensor result = empty_real("randn", shape, dtype);
  kernel::fill_normal(result.array(), generator);
  return result;
}

Tensor randint(int64_t low, int64_t high, const Shape& shape, Generator& generator, DType dtype) {
  int64_t range = 0;
  if (low >= high || __builtin_sub_overflow(high, low, &range)) {
    fail("randint: expected low < high, less than 2^63 apart, got ", low, " and ", high);
  }
  return generate(shape, dtype, [&](int64_t) { return low + generator.below(range); });
}

Tensor rand(const Shape& shape, DType dtype) { return rand(shape, default_generator(), dtype); }
Tensor randn(const Shape& shape, DType dtype) { return randn(shape, default_generator(), dtype); }
Tensor randint(int64_t high, const Shape& shape, DType dtype) { return randint(0, high, shape, dtype); }
Tensor randint(int64_t low, int64_t high, const Shape& shape, DType dtype) {
  return randint(low, high, shape, default_generator(), dtype);
}
Tensor rand_like(const Tensor& x) { return rand(x.shape(), x.dtype()); }
Tensor randn_like(const Tensor& x) { return randn(x.shape(), x.dtype()); }

Tensor detail::from_numbers(std::span<const Scalar> flat, const Shape& shape, DType dtype) {
  return generate(shape, dtype, [flat](int64_t i) { return flat[i]; });
}

Tensor detail::from_blob(void* data, DType dtype, const Shape& shape, const std::optional<Strides>& strides) {
  if (shape.numel() > 0 && data == nullptr) fail("from_blob: the pointer is null, for shape ", shape);
  if (strides && (strides->size() != shape.size() ||
                  std::any_of(strides->begin(), strides->end(), [](int64_t stride) { return stride < 0; }))) {
    fail("from_blob: expected one stride, not negative, for each size of ", shape, ", got ", *strides);
  }
  return Tensor(Array::borrow(data, shape, strides.value_or(contiguous_strides(shape)), dtype));
}

}  // namespace gradus
