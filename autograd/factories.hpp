// Making tensors: constants, ranges, random numbers, literals and views of your memory.
#pragma once

#include <gradus/autograd/tensor.hpp>
#include <gradus/lib/core/random.hpp>

#include <initializer_list>
#include <optional>

namespace gradus {

/// Uninitialized.
inline Tensor empty(const Shape& shape, DType dtype = DType::f32) {
  void* block = pool::allocate(sizeof(TensorImpl));
  try {
    return Tensor(Ref(new (block) TensorImpl(shape, dtype)));
  } catch (...) {
    pool::release(block, sizeof(TensorImpl));
    throw;
  }
}
Tensor zeros(const Shape& shape, DType dtype = DType::f32);
Tensor ones(const Shape& shape, DType dtype = DType::f32);
/// With no `dtype`: f32 for a real value, i64 for an integer.
Tensor full(const Shape& shape, Scalar value, std::optional<DType> dtype = {});
/// Contiguous, with the shape and type of `x`.
inline Tensor empty_like(const Tensor& x) { return empty(x.shape(), x.dtype()); }
Tensor zeros_like(const Tensor& x);
Tensor ones_like(const Tensor& x);
Tensor full_like(const Tensor& x, Scalar value);

/// start, start + step, ... short of `stop`; i64 if all three are integers.
Tensor arange(Scalar stop, std::optional<DType> dtype = {});
Tensor arange(Scalar start, Scalar stop, std::optional<DType> dtype = {});
Tensor arange(Scalar start, Scalar stop, Scalar step, std::optional<DType> dtype = {});

/// Uniform on [0, 1), standard normal, and integers in [low, high).
Tensor rand(const Shape& shape, DType dtype = DType::f32);
Tensor rand(const Shape& shape, Generator& generator, DType dtype = DType::f32);
Tensor randn(const Shape& shape, DType dtype = DType::f32);
Tensor randn(const Shape& shape, Generator& generator, DType dtype = DType::f32);
Tensor randint(int64_t high, const Shape& shape, DType dtype = DType::i64);
Tensor randint(int64_t low, int64_t high, const Shape& shape, DType dtype = DType::i64);
Tensor randint(int64_t low, int64_t high, const Shape& shape, Generator& generator, DType dtype = DType::i64);
/// In randint(1, 10) the 10 would be the shape. Write randint(1, 10, {count}), or randint(high, {count}).
template <Index Size>
Tensor randint(int64_t high, Size shape_needs_braces, DType dtype = DType::i64) = delete;
Tensor rand_like(const Tensor& x);
Tensor randn_like(const Tensor& x);

namespace detail {

Tensor from_blob(void* data, DType dtype, const Shape& shape, const std::optional<Strides>& strides);

template <Number T>
void flatten(T value, const Shape& /*shape*/, int64_t /*dim*/, pool::Vector<Scalar>& flat) {
  flat.emplace_back(value);
}
template <class Row>
void flatten(std::initializer_list<Row> rows, const Shape& shape, int64_t dim, pool::Vector<Scalar>& flat) {
  if (std::ssize(rows) != shape[dim]) {
    fail("tensor: expected ", shape[dim], " entries in every row of dimension ", dim, ", got ", rows.size());
  }
  for (const Row& row : rows) flatten(row, shape, dim + 1, flat);
}
Tensor from_numbers(std::span<const Scalar> flat, const Shape& shape, DType dtype);

template <class T, class Rows>
Tensor from_lists(Rows rows, const Shape& shape, std::optional<DType> dtype) {
  pool::Vector<Scalar> flat;
  flatten(rows, shape, 0, flat);
  return from_numbers(flat, shape, dtype.value_or(Scalar(T{}).dtype()));
}

}  // namespace detail

/// From literals: reals give f32, integers i64. A lone number gives a tensor of no dimensions.
template <Number T>
Tensor tensor(T value, std::optional<DType> dtype = {}) {
  return full({}, value, dtype);
}
template <Number T>
Tensor tensor(std::initializer_list<T> values, std::optional<DType> dtype = {}) {
  return detail::from_lists<T>(values, {values.size()}, dtype);
}
template <Number T>
Tensor tensor(std::initializer_list<std::initializer_list<T>> rows, std::optional<DType> dtype = {}) {
  return detail::from_lists<T>(rows, {rows.size(), rows.begin()->size()}, dtype);
}
template <Number T>
Tensor tensor(std::initializer_list<std::initializer_list<std::initializer_list<T>>> planes,
              std::optional<DType> dtype = {}) {
  const auto& rows = *planes.begin();
  return detail::from_lists<T>(
      planes, {planes.size(), rows.size(), std::empty(rows) ? 0 : rows.begin()->size()}, dtype);
}

/// A copy of a vector, which keeps its type.
template <Number T>
Tensor tensor(const std::vector<T>& values, std::optional<DType> dtype = {}) {
  Tensor result = empty({values.size()}, dtype.value_or(dtype_of<T>));
  if constexpr (std::same_as<T, bool>) {
    result.copy_from(pool::Vector<int64_t>(values.begin(), values.end()));
  } else {
    result.copy_from(values);
  }
  return result;
}

/// A view of the caller's memory, which must outlive it and any graph that uses it. Strides count elements.
template <Element T>
Tensor from_blob(T* data, const Shape& shape, const std::optional<Strides>& strides = {}) {
  return detail::from_blob(data, dtype_of<T>, shape, strides);
}
template <Element T>
Tensor from_blob(T* data, const Shape& shape, std::initializer_list<int64_t> strides) {
  return from_blob(data, shape, Strides(std::span(strides)));
}

}  // namespace gradus
