// Tensor's views and copies, and their gradients.
#include <gradus/autograd/ops/support.hpp>

#include <algorithm>

namespace gradus {

using namespace ops;

namespace {

// For views that keep the elements in their order.
Tensor reshaped(const char* op, const Tensor& x, const Shape& shape) {
  return record(op, Tensor(x.array().reshape(shape)), {x},
                [](const Context& c) { return c.grad().reshape(c.input_shape(0)); });
}

// Every step-th element along a dimension, or the one at `start` with that dimension dropped.
struct Slice {
  int64_t dim, start, length, step;
  bool drops_dim;

  [[nodiscard]] Array of(const Array& base) const {
    return drops_dim ? base.select(dim, start) : base.narrow(dim, start, length, step);
  }
};

Tensor slice_view(const Tensor& x, Slice part);

// The adjoint of slice_view(): `x` among zeros.
Tensor slice_adjoint(const Tensor& x, Slice part, const Shape& shape) {
  const Tensor base = empty(shape, x.dtype());
  const int64_t stop = part.start + part.length;
  if (part.step > 1 || 2 * part.length < shape[part.dim]) {
    kernel::fill(base.array(), 0);
  } else {  // most of it would be written twice
    kernel::fill(base.array().narrow(part.dim, 0, part.start), 0);
    kernel::fill(base.array().narrow(part.dim, stop, shape[part.dim] - stop), 0);
  }
  kernel::copy(part.of(base.array()), x.array());
  return record("slice_backward", base, {x}, [part](const Context& c) { return slice_view(c.grad(), part); });
}

Tensor slice_view(const Tensor& x, Slice part) {
  return record(part.drops_dim ? "select" : "slice", Tensor(part.of(x.array())), {x},
                [part](const Context& c) {
                  if (is_grad_enabled() || !c.has_gradient(0))
                    return c.send(0, slice_adjoint(c.grad(), part, c.input_shape(0)));
                  // Adding in position keeps a loop over all of a tensor's slices linear.
                  const Array target = part.of(c.accumulator(0).array());
                  kernel::apply(Formula::add, target, {&target, &c.grad().array()});
                });
}

int64_t existing_dim(const char* op, int64_t dim, const Shape& shape) {
  if (shape.empty()) fail(op, ": a tensor of shape [] has no dimension ", dim);
  return wrap_dim(op, dim, shape);
}

}  // namespace

Tensor Tensor::reshape(const Shape& shape) const {
  Shape resolved = shape;
  if (int64_t* free = std::find(resolved.begin(), resolved.end(), -1); free != resolved.end()) {
    *free = 1;
    const bool is_determined =
        std::all_of(resolved.begin(), resolved.end(), [](int64_t size) { return size > 0; });
    *free = is_determined ? numel() / resolved.numel() : -1;
  }
  if (std::any_of(resolved.begin(), resolved.end(), [](int64_t size) { return size < 0; }) ||
      resolved.numel() != numel()) {
    fail("reshape: can't turn shape ", this->shape(), " into ", shape);
  }
  return reshaped("reshape", *this, resolved);
}

Tensor Tensor::flatten(int64_t start_dim, int64_t end_dim) const {
  const int64_t first = wrap_dim("flatten", start_dim, shape()), last = wrap_dim("flatten", end_dim, shape());
  if (first > last) fail("flatten: dimension ", start_dim, " comes after ", end_dim, " in shape ", shape());
  if (shape().empty()) return reshaped("flatten", *this, {1});
  Shape flat = shape().with(first, shape().sub(first, last + 1).numel());
  for (int64_t dim = last; dim > first; --dim) flat = flat.erased(dim);
  return reshaped("flatten", *this, flat);
}

Tensor Tensor::squeeze() const {
  Shape squeezed;
  for (const int64_t size : shape()) {
    if (size != 1) squeezed.push_back(size);
  }
  return reshaped("squeeze", *this, squeezed);
}

Tensor Tensor::squeeze(int64_t dim) const {
  dim = wrap_dim("squeeze", dim, shape());
  return reshaped("squeeze", *this, !shape().empty() && shape()[dim] == 1 ? shape().erased(dim) : shape());
}

Tensor Tensor::unsqueeze(int64_t dim) const {
  const int64_t positions = this->dim() + 1;
  if (dim < -positions || dim >= positions)
    fail("unsqueeze: dimension ", dim, " is out of range for shape ", shape());
  return reshaped("unsqueeze", *this, shape().inserted(dim < 0 ? dim + positions : dim, 1));
}

Tensor Tensor::transpose(int64_t dim0, int64_t dim1) const {
  const int64_t a = wrap_dim("transpose", dim0, shape()), b = wrap_dim("transpose", dim1, shape());
  return record("transpose", Tensor(a == b ? array() : array().transpose(a, b)), {*this},
                [a, b](const Context& c) { return c.grad().transpose(a, b); });
}

Tensor Tensor::permute(const Dims& dims) const {
  if (dims.size() != dim())
    fail("permute: expected ", dim(), " dimensions for shape ", shape(), ", got ", dims);
  Dims order = dims, inverse = dims;
  std::fill(inverse.begin(), inverse.end(), -1);
  for (int64_t i = 0; i < dim(); ++i) {
    order[i] = wrap_dim("permute", dims[i], shape());
    if (std::exchange(inverse[order[i]], i) >= 0) fail("permute: ", dims, " names a dimension twice");
  }
  return record("permute", Tensor(array().permute(order)), {*this},
                [inverse](const Context& c) { return c.grad().permute(inverse); });
}

Tensor Tensor::slice(int64_t dim, int64_t start, int64_t stop, int64_t step) const {
  dim = existing_dim("slice", dim, shape());
  if (step < 1) fail("slice: expected a positive step, got ", step);
  const int64_t size = shape()[dim];
  const auto position = [size](int64_t index) {
    return std::clamp<int64_t>(index < 0 ? index + size : index, 0, size);
  };
  const int64_t first = position(start), span = position(stop) - first;
  return slice_view(*this, {dim, first, span > 0 ? (span - 1) / step + 1 : 0, step, false});
}

Tensor Tensor::select(int64_t dim, int64_t index) const {
  dim = existing_dim("select", dim, shape());
  const int64_t size = shape()[dim];
  if (index < -size || index >= size)
    fail("select: index ", index, " is out of range for dimension ", dim, " of ", shape());
  return slice_view(*this, {dim, index < 0 ? index + size : index, 1, 1, true});
}

Tensor Tensor::expand(const Shape& shape) const {
  Shape resolved = shape;
  for (int64_t i = shape.size() - 1, own = dim() - 1; i >= 0 && own >= 0; --i, --own) {
    if (resolved[i] == -1) resolved[i] = this->shape()[own];
  }
  if (!broadcasts_to(this->shape(), resolved) ||
      std::any_of(resolved.begin(), resolved.end(), [](int64_t size) { return size < 0; })) {
    fail("expand: shape ", this->shape(), " doesn't broadcast to ", shape);
  }
  return record("expand", Tensor(array().expand(resolved)), {*this},
                [](const Context& c) { return c.grad(); });
}

Tensor Tensor::clone() const {
  return record("clone", Tensor(array().copy(dtype())), {*this}, [](const Context& c) { return c.grad(); });
}

Tensor Tensor::contiguous() const { return is_contiguous() ? *this : clone(); }

Tensor Tensor::to(DType dtype) const {
  const DType before = this->dtype();
  if (dtype == before) return *this;
  return record("to", Tensor(array().copy(dtype)), {*this},
                [before](const Context& c) { return c.grad().to(before); });
}

}  // namespace gradus
