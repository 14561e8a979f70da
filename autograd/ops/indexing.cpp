// gather and scatter_add, each the gradient of the other, and the ops built on them.
#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/indexing.hpp>
#include <gradus/autograd/ops/reductions.hpp>
#include <gradus/autograd/ops/support.hpp>
#include <gradus/lib/kernels/indexing.hpp>

#include <algorithm>

namespace gradus {
namespace {

using namespace ops;

void check_index_dtype(const char* op, const Tensor& index) {
  if (index.dtype() != DType::i64) {
    fail(op, ": expected indices of type i64, got ", index.dtype(), "; convert them with .to(DType::i64)");
  }
}

/// An Error unless `index` fits inside `x` in every dimension but `free_dim`.
void check_index_fits(const char* op, const Tensor& index, const Tensor& x, int64_t free_dim) {
  bool fits = index.dim() == x.dim();
  for (int64_t dim = 0; fits && dim < x.dim(); ++dim)
    fits = dim == free_dim || index.shape()[dim] <= x.shape()[dim];
  if (!fits) {
    fail(op, ": expected an index with the dimensions of shape ", x.shape(), " and no larger",
         free_dim < 0 ? "" : join(", except in dimension ", free_dim), ", got shape ", index.shape());
  }
}

Tensor at_least_1d(const Tensor& x) { return x.dim() == 0 ? x.unsqueeze(0) : x; }

/// Gives input 0 the gradient of its elements that `index` picked.
void send_scattered(const char* op, const Context& c, const Tensor& gradient, int64_t dim,
                    const Tensor& index) {
  if (is_grad_enabled()) {
    c.send(0, scatter_add(zeros(c.input_shape(0), gradient.dtype()), dim, index, gradient));
  } else {
    kernel::scatter_add(op, c.accumulator(0).array(), gradient.array(), dim, index.array());
  }
}

Tensor gathered(const char* op, const Tensor& x, int64_t dim, const Tensor& index) {
  Tensor y = empty(index.shape(), x.dtype());
  // Entire slices are copied much faster than single elements, which pays for putting them in order first.
  const bool reorders = index.array().repeats_elements() && 2 * y.numel() >= x.numel() &&
                        !x.array().repeats_elements() && x.strides().back() != 1;
  kernel::gather(op, y.array(), reorders ? x.array().contiguous() : x.array(), dim, index.array());
  return y;
}

Tensor recorded_gather(const char* op, const Tensor& x, int64_t dim, const Tensor& index) {
  return record(op, gathered(op, x, dim, index), {x}, save(index),
                [op, dim](const Context& c) { send_scattered(op, c, c.grad(), dim, c.saved(0)); });
}

/// A vector of indices along `dim`, repeated across the other dimensions of `x`.
Tensor index_for_slices(const char* op, const Tensor& index, const Tensor& x, int64_t dim) {
  const Array flat = index.array().reshape({index.numel()});
  if (x.numel() == 0) {  // no slice will be read, but the indices must still name one
    gathered(op, empty({}).expand({x.shape()[dim]}), 0, Tensor(flat));
  }
  Strides strides;
  for (int64_t i = 0; i < x.dim(); ++i) strides.push_back(i == dim ? flat.strides()[0] : 0);
  return Tensor(flat.view(x.shape().with(dim, index.numel()), strides));
}

}  // namespace

Tensor gather(const Tensor& x, int64_t dim, const Tensor& index) {
  check_index_dtype("gather", index);
  dim = wrap_dim("gather", dim, x.shape());
  if (x.dim() == 0 || index.dim() == 0)
    return gather(at_least_1d(x), dim, at_least_1d(index)).reshape(index.shape());
  check_index_fits("gather", index, x, dim);
  return recorded_gather("gather", x, dim, index);
}

Tensor scatter_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source) {
  check_index_dtype("scatter_add", index);
  dim = wrap_dim("scatter_add", dim, x.shape());
  if (x.dim() == 0 || index.dim() == 0 || source.dim() == 0) {
    return scatter_add(at_least_1d(x), dim, at_least_1d(index), at_least_1d(source)).reshape(x.shape());
  }
  if (source.dtype() != x.dtype()) {
    fail("scatter_add: expected a source of type ", x.dtype(), ", got ", source.dtype(),
         "; convert it with .to()");
  }
  check_index_fits("scatter_add", index, x, dim);
  check_index_fits("scatter_add", index, source, -1);
  Tensor used = source;
  for (int64_t i = 0; i < used.dim(); ++i) {
    if (index.shape()[i] < used.shape()[i]) used = used.slice(i, 0, index.shape()[i]);
  }
  const Tensor y(x.array().copy(x.dtype()));
  kernel::scatter_add("scatter_add", y.array(), used.array(), dim, index.array());
  return record("scatter_add", y, {x, used}, save(index), [dim](const Context& c) {
    if (c.needs(1)) c.send(1, gather(c.grad(), dim, c.saved(0)));
    if (c.needs(0)) c.send(0, c.grad());
  });
}

Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index) {
  check_index_dtype("index_select", index);
  dim = wrap_dim("index_select", dim, x.shape());
  if (index.dim() > 1) fail("index_select: expected a vector of indices, got shape ", index.shape());
  if (x.dim() == 0) {
    if (index.numel() != 1) fail("index_select: expected one index for shape [], got shape ", index.shape());
    return index_select(x.unsqueeze(0), 0, index).squeeze(0);
  }
  return recorded_gather("index_select", x, dim, index_for_slices("index_select", index, x, dim));
}

Tensor embedding(const Tensor& indices, const Tensor& weight, const EmbeddingLookupOptions& options) {
  check_index_dtype("embedding", indices);
  if (weight.dim() != 2) fail("embedding: expected a weight of shape [count, width], got ", weight.shape());
  const int64_t count = weight.size(0);
  int64_t padding_row = -1;
  if (const auto row = options.padding_idx) {
    if (*row < -count || *row >= count)
      fail("embedding: expected a padding_idx in [", -count, ", ", count, "), got ", *row);
    padding_row = *row < 0 ? *row + count : *row;
  }
  const Tensor index = index_for_slices("embedding", indices, weight, 0);
  const Tensor rows = gathered("embedding", weight, 0, index);
  const Tensor y(rows.array().reshape(indices.shape().inserted(indices.dim(), weight.size(1))));
  return record("embedding", y, {weight}, save(index), [padding_row](const Context& c) {
    const Tensor& picked = c.saved(0);
    Tensor gradient = c.grad().reshape(picked.shape());
    if (padding_row >= 0) gradient = masked_fill(gradient, picked.slice(1, 0, 1) == padding_row, 0);
    send_scattered("embedding", c, gradient, 0, picked);
  });
}

Tensor one_hot(const Tensor& indices, int64_t num_classes) {
  check_index_dtype("one_hot", indices);
  if (num_classes == -1) {
    if (indices.numel() == 0) fail("one_hot: can't tell the number of classes from no indices");
    num_classes = std::clamp(max(indices).values<int64_t>()[0], int64_t{0}, INT64_MAX - 1) + 1;
  }
  if (num_classes < 1) fail("one_hot: expected a positive number of classes, or -1, got ", num_classes);
  const int64_t dim = indices.dim();
  Tensor y = zeros(indices.shape().inserted(dim, num_classes), DType::i64);
  const Array index = indices.unsqueeze(dim).array();
  kernel::scatter_add("one_hot", y.array(), tensor(1).array().expand(index.shape()), dim, index);
  return y;
}

}  // namespace gradus
