// An Array's views and copies.
#include <gradus/lib/core/array.hpp>

#include <gradus/lib/kernels/loop.hpp>

#include <algorithm>
#include <optional>

namespace gradus {
namespace {

bool is_row_major(const Shape& shape, const Strides& strides) {
  int64_t expected = 1;
  for (int64_t dim = shape.size() - 1; dim >= 0; --dim) {
    if (shape[dim] != 1 && strides[dim] != expected) return false;
    expected *= shape[dim];
  }
  return true;
}

// An insertion sort: stable, and free of the heap.
Dims by_falling_stride(const Strides& strides) {
  Dims order = strides;
  for (int64_t dim = 0; dim < strides.size(); ++dim) {
    int64_t at = dim;
    for (; at > 0 && strides[order[at - 1]] < strides[dim]; --at) order[at] = order[at - 1];
    order[at] = dim;
  }
  return order;
}

// From the innermost dimension out, the new ones divide up runs of old ones that are evenly spaced in memory.
std::optional<Strides> strides_for_view(const Array& array, const Shape& shape) {
  Strides strides = shape;
  int64_t old = array.rank() - 1, left_in_run = 1, stride = 1;
  for (int64_t dim = shape.size() - 1; dim >= 0; --dim) {
    for (; left_in_run % shape[dim] != 0; --old) {
      if (array.shape()[old] == 1) continue;
      if (left_in_run == 1) stride = array.strides()[old];
      if (array.strides()[old] != stride * left_in_run) return std::nullopt;
      left_in_run *= array.shape()[old];
    }
    strides[dim] = stride;
    stride *= shape[dim];
    left_in_run /= shape[dim];
  }
  return strides;
}

}  // namespace

Array::Array(const Shape& shape, DType dtype, const Strides& order) : Array(shape, dtype) {
  if (numel_ == 0) return;
  const Dims dims = by_falling_stride(order);
  for (int64_t i = dims.size() - 1, stride = 1; i >= 0; --i) {
    strides_[dims[i]] = stride;
    stride *= shape[dims[i]];
  }
  contiguous_ = is_row_major(shape_, strides_);
}

Array Array::borrow(void* data, const Shape& shape, const Strides& strides, DType dtype,
                    std::shared_ptr<const void> owner) {
  Array array;
  array.storage_ = Ref(Storage::create(0));
  array.storage_->borrowed = true;
  array.storage_->owner = std::move(owner);
  array.data_ = data;
  array.dtype_ = dtype;
  return array.view(shape, strides);
}

bool Array::is_permuted_contiguous() const { return permute(memory_order()).contiguous_; }

bool Array::repeats_elements() const {
  if (contiguous_) return false;
  for (int64_t dim = 0; dim < rank(); ++dim) {
    if (strides_[dim] == 0 && shape_[dim] > 1) return true;
  }
  return false;
}

Dims Array::memory_order() const { return by_falling_stride(strides_); }

Array Array::view(const Shape& shape, const Strides& strides, int64_t offset) const {
  Array result;
  result.numel_ = shape.numel();
  result.storage_ = storage_;
  result.data_ = result.numel_ == 0 ? data() : data() + offset * size_of(dtype_);
  result.shape_ = shape;
  result.strides_ = strides;
  result.dtype_ = dtype_;
  result.contiguous_ = result.numel_ == 0 || is_row_major(shape, strides);
  return result;
}

Array Array::permute(const Dims& order) const {
  Shape shape = shape_;
  Strides strides = strides_;
  for (int64_t dim = 0; dim < rank(); ++dim) {
    shape[dim] = shape_[order[dim]];
    strides[dim] = strides_[order[dim]];
  }
  return view(shape, strides);
}

Array Array::transpose(int64_t a, int64_t b) const {
  return view(shape_.with(a, shape_[b]).with(b, shape_[a]),
              strides_.with(a, strides_[b]).with(b, strides_[a]));
}

Array Array::narrow(int64_t dim, int64_t start, int64_t length, int64_t step) const {
  const int64_t stride = strides_[dim];
  return view(shape_.with(dim, length), strides_.with(dim, length > 1 ? stride * step : stride),
              start * stride);
}

Array Array::select(int64_t dim, int64_t index) const {
  return view(shape_.erased(dim), strides_.erased(dim), index * strides_[dim]);
}

Array Array::expand(const Shape& shape) const {
  Strides strides = shape;
  for (int64_t dim = 0, old = rank() - shape.size(); dim < shape.size(); ++dim, ++old) {
    strides[dim] = old >= 0 && shape_[old] == shape[dim] ? strides_[old] : 0;
  }
  return view(shape, strides);
}

Array Array::reshape(const Shape& shape) const {
  if (contiguous_) return view(shape, contiguous_strides(shape));
  if (const std::optional<Strides> strides = strides_for_view(*this, shape)) return view(shape, *strides);
  return copy(dtype_).reshape(shape);
}

Array Array::contiguous() const { return contiguous_ ? *this : copy(dtype_); }

Array Array::copy(DType dtype) const {
  Array result(shape_, dtype);
  kernel::copy(result, *this);
  return result;
}

}  // namespace gradus
