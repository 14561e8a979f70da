// The bridge between Tensor and xtensor. Link the CMake target gradus::xtensor to use it.
#pragma once

#include <gradus/gradus.hpp>
#include <gradus/lib/core/xtensor_headers.hpp>

#include <memory>
#include <type_traits>
#include <utility>

namespace gradus {

/// A read-only view of x's elements, which it keeps alive. T must be x's element type.
template <Element T>
auto as_xt(const Tensor& x) {
  if (x.dtype() != dtype_of<T>) {
    fail("as_xt: expected a tensor of type ", dtype_of<T>, ", got ", x.dtype(), "; convert it with .to()");
  }
  xt::dynamic_shape<std::size_t> shape(x.dim());
  xt::dynamic_shape<std::ptrdiff_t> strides(x.dim());
  std::size_t extent = 1;
  for (int64_t dim = 0; dim < x.dim(); ++dim) {
    shape[dim] = x.shape()[dim];
    strides[dim] = shape[dim] > 1 ? x.strides()[dim] : 0;  // xtensor broadcasts by a stride of zero
    extent += (shape[dim] - 1) * strides[dim];
  }
  auto elements = xt::adapt_smart_ptr(x.array_to_read().data<const T>(),
                                      xt::dynamic_shape<std::size_t>(1, x.numel() > 0 ? extent : 0),
                                      std::make_shared<Array>(x.array()));
  const auto layout = x.is_contiguous() ? xt::layout_type::row_major : xt::layout_type::dynamic;
  return xt::strided_view(std::move(elements), std::move(shape), std::move(strides), 0, layout);
}

namespace detail {

template <class Sizes>
Shape to_shape(const Sizes& sizes) {
  Shape shape;
  for (const auto size : sizes) shape.push_back(static_cast<int64_t>(size));
  return shape;
}

template <Element T, class Expression>
Tensor evaluate_as(const Expression& expression) {
  Tensor result = empty(to_shape(expression.shape()), dtype_of<T>);
  if (result.numel() == 0) return result;
  const xt::dynamic_shape<std::size_t> shape(result.shape().begin(), result.shape().end());
  auto elements = xt::adapt(result.array().data<T>(), result.numel(), xt::no_ownership(), shape);
  xt::noalias(elements) = xt::cast<T>(expression);
  return result;
}

template <Element T, class Container>
Tensor adopt(Container container) {
  const auto owner = std::make_shared<Container>(std::move(container));
  return Tensor(
      Array::borrow(owner->data(), to_shape(owner->shape()), to_shape(owner->strides()), dtype_of<T>, owner));
}

}  // namespace detail

/// Evaluates an expression straight into a new tensor. Integers become i64.
template <class Expression>
Tensor from_xt(const xt::xexpression<Expression>& expression) {
  using T = typename Expression::value_type;
  using Stored = std::conditional_t<Element<T>, T, std::conditional_t<std::integral<T>, int64_t, double>>;
  return detail::evaluate_as<Stored>(expression.derived_cast());
}

/// A container that is moved in gives the tensor its memory, with no copy.
template <Element T, xt::layout_type Layout>
Tensor from_xt(xt::xarray<T, Layout>&& array) {
  return detail::adopt<T>(std::move(array));
}
template <Element T, std::size_t Rank, xt::layout_type Layout>
Tensor from_xt(xt::xtensor<T, Rank, Layout>&& array) {
  return detail::adopt<T>(std::move(array));
}

/// Evaluates `f(as_xt<T>(x), ...)` for real tensors of one type, into a tensor of that type. The result has
/// no history: give it one with autograd::record.
template <class F, std::derived_from<Tensor>... Others>
Tensor map_xt(const F& f, const Tensor& x, const Others&... others) {
  if (!is_real(x.dtype())) fail("map_xt: expected f32 or f64, got ", x.dtype(), "; convert it with .to()");
  return with_real_type(x.dtype(), [&]<class T>(T) {
    // A lazy expression refers to the views, so they are named here and outlive it.
    const auto evaluate = [&f](const auto&... views) { return detail::evaluate_as<T>(f(views...)); };
    try {
      return evaluate(as_xt<T>(x), as_xt<T>(others)...);
    } catch (const xt::broadcast_error& error) {
      fail("map_xt: ", error.what());
    }
  });
}

}  // namespace gradus
