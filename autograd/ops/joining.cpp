// cat and stack, which copy, and split and chunk, which give views.
#include <gradus/autograd/ops/joining.hpp>
#include <gradus/autograd/ops/support.hpp>
#include <gradus/lib/runtime/parallel.hpp>

namespace gradus {
namespace {

using namespace ops;

DType joined_dtype(const char* op, autograd::TensorList tensors) {
  if (tensors.size() == 0) fail(op, ": expected at least one tensor");
  DType dtype = tensors[0].dtype();
  for (std::size_t i = 1; i < tensors.size(); ++i) {
    const DType other = tensors[i].dtype();
    if (is_real(dtype) && is_real(other) && other != dtype) {
      fail(op, ": expected one real type, got ", dtype, " and ", other, "; convert one with .to()");
    }
    if (is_real(other) || dtype == DType::boolean) dtype = other;
  }
  return dtype;
}

/// Copies tensor i to `place(i)`. Threads share out many small tensors, or else each large one.
template <class Place>
void copy_parts(autograd::TensorList tensors, int64_t numel, const Place& place) {
  const auto count = static_cast<int64_t>(tensors.size());
  parallel_for(count, count >= 8 && numel / count < parallel_work ? 2 * numel : 0,
               [&](int64_t i) { kernel::copy(place(i), tensors[i].array()); });
}

int64_t dim_to_split(const char* op, const Tensor& x, int64_t dim) {
  if (x.dim() == 0) fail(op, ": expected at least one dimension, got shape []");
  return wrap_dim(op, dim, x.shape());
}

}  // namespace

Tensor cat(autograd::TensorList tensors, int64_t dim) {
  const DType dtype = joined_dtype("cat", tensors);
  const Shape& first = tensors[0].shape();
  if (first.empty()) fail("cat: expected at least one dimension, got shape []; stack() joins such tensors");
  dim = wrap_dim("cat", dim, first);
  pool::Vector<int64_t> starts(tensors.size() + 1);
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const Shape& shape = tensors[i].shape();
    if (shape.size() != first.size() || shape.with(dim, first[dim]) != first) {
      fail("cat: expected shapes that differ only in dimension ", dim, ", got ", first, " and, for tensor ",
           i, ", ", shape);
    }
    if (__builtin_add_overflow(starts[i], shape[dim], &starts[i + 1])) fail("cat: the result is too large");
  }
  const Tensor y(Array(first.with(dim, starts.back()), dtype));
  copy_parts(tensors, y.numel(),
             [&](int64_t i) { return y.array().narrow(dim, starts[i], starts[i + 1] - starts[i]); });
  return record("cat", y, tensors, [dim, starts = std::move(starts)](const Context& c) {
    for (std::size_t i = 0; i + 1 < starts.size(); ++i) {
      if (c.needs(i)) c.send(i, c.grad().slice(dim, starts[i], starts[i + 1]));
    }
  });
}

Tensor stack(autograd::TensorList tensors, int64_t dim) {
  const DType dtype = joined_dtype("stack", tensors);
  const Shape& first = tensors[0].shape();
  const auto count = static_cast<int64_t>(tensors.size());
  for (int64_t i = 1; i < count; ++i) {
    if (tensors[i].shape() != first) {
      fail("stack: expected equal shapes, got ", first, " and, for tensor ", i, ", ", tensors[i].shape());
    }
  }
  dim = wrap_dim("stack", dim, first.inserted(0, count));
  const Tensor y = empty(first.inserted(dim, count), dtype);
  copy_parts(tensors, y.numel(), [&](int64_t i) { return y.array().select(dim, i); });
  return record("stack", y, tensors, [dim, count](const Context& c) {
    for (int64_t i = 0; i < count; ++i) {
      if (c.needs(i)) c.send(i, c.grad().select(dim, i));
    }
  });
}

Tensors split(const Tensor& x, std::span<const int64_t> sizes, int64_t dim) {
  dim = dim_to_split("split", x, dim);
  const int64_t total = x.shape()[dim];
  Tensors parts;
  parts.reserve(sizes.size());
  int64_t start = 0;
  for (const int64_t size : sizes) {
    if (size < 0 || size > total - start) break;
    parts.push_back(x.slice(dim, start, start + size));
    start += size;
  }
  if (parts.size() != sizes.size() || start != total) {
    fail("split: expected sizes that add up to ", total, ", that of dimension ", dim, " in shape ",
         x.shape());
  }
  return parts;
}

Tensors split(const Tensor& x, int64_t size, int64_t dim) {
  const int64_t total = x.shape()[dim_to_split("split", x, dim)];
  if (size < (total > 0 ? 1 : 0)) fail("split: expected a positive size, got ", size);
  if (size >= total) return split(x, {total}, dim);
  pool::Vector<int64_t> sizes(total / size, size);
  if (total % size > 0) sizes.push_back(total % size);
  return split(x, sizes, dim);
}

Tensors chunk(const Tensor& x, int64_t chunks, int64_t dim) {
  const int64_t total = x.shape()[dim_to_split("chunk", x, dim)];
  if (chunks < 1 || (total == 0 && chunks > INT32_MAX))
    fail("chunk: expected a positive number of chunks, got ", chunks);
  if (total == 0) return split(x, pool::Vector<int64_t>(chunks), dim);
  return split(x, (total - 1) / chunks + 1, dim);
}

}  // namespace gradus
