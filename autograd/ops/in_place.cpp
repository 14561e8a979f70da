// Tensor's in-place updates, which the graph doesn't record.
#include <gradus/autograd/ops/promotion.hpp>
#include <gradus/autograd/ops/support.hpp>
#include <gradus/autograd/profiler/profiler.hpp>

namespace gradus {

using namespace ops;

namespace {

void check_writable(const char* op, const Tensor& x) {
  if (is_grad_enabled() && x.requires_grad()) {
    fail(op, ": an in-place update is not differentiable; write x = x + y",
         x.is_leaf() ? ", or update a parameter under NoGrad" : "");
  }
  if (x.array().repeats_elements())
    fail(op, ": can't write to an expanded tensor of shape ", x.shape(), "; .clone() it");
}

std::uintptr_t first_byte(const Array& array) { return reinterpret_cast<std::uintptr_t>(array.data()); }

std::uintptr_t end_byte(const Array& array) {
  int64_t extent = 1;
  for (int64_t dim = 0; dim < array.rank(); ++dim) extent += (array.shape()[dim] - 1) * array.strides()[dim];
  return first_byte(array) + extent * size_of(array.dtype());
}

// `source`, or a copy of it if writing to `x` could change elements of it that are still to be read.
Tensor safe_to_read(const char* op, const Tensor& x, const Tensor& source) {
  check_writable(op, x);
  if (is_grad_enabled() && source.requires_grad()) {
    fail(op,
         ": an in-place update would lose its argument's gradient; write x = x + y, or pass y.detach() if no "
         "gradient is wanted");
  }
  if (!broadcasts_to(source.shape(), x.shape()))
    fail(op, ": shape ", source.shape(), " doesn't broadcast to ", x.shape());
  const Array &to = x.array(), &from = source.array();
  const bool apart = end_byte(to) <= first_byte(from) || end_byte(from) <= first_byte(to);
  return apart || x.is_same(source) ? source : source.clone();
}

void update(const char* op, Formula formula, const Tensor& x, const Operand& other, double alpha = 1) {
  const Profiler::Scope timed(op);
  const DType dtype = common_dtype(op, x, other);
  const bool needs_real = formula == Formula::divide || formula == Formula::add_scaled;
  if (dtype != x.dtype() || (needs_real && !is_real(dtype)) ||
      (dtype == DType::boolean && formula == Formula::subtract)) {
    fail(op, ": the result doesn't fit a tensor of ", x.dtype(), "; convert it with .to()");
  }
  const Tensor source = safe_to_read(op, x, as_tensor(other, dtype));
  kernel::apply(formula, x.mutable_array(), {&x.array(), &source.array()}, {alpha});
}

}  // namespace

const Tensor& Tensor::copy_(const Tensor& source) const {
  const Profiler::Scope timed("copy_");
  const Tensor from = safe_to_read("copy_", *this, source);
  kernel::copy(mutable_array(), from.array());
  return *this;
}

const Tensor& Tensor::fill_(Scalar value) const {
  check_writable("fill_", *this);
  kernel::fill(mutable_array(), value);
  return *this;
}

const Tensor& Tensor::add_(const Operand& other, double alpha) const {
  update("add_", alpha == 1 ? Formula::add : Formula::add_scaled, *this, other, alpha);
  return *this;
}

const Tensor& Tensor::sub_(const Operand& other, double alpha) const {
  update("sub_", alpha == 1 ? Formula::subtract : Formula::add_scaled, *this, other, -alpha);
  return *this;
}

const Tensor& Tensor::mul_(const Operand& other) const {
  update("mul_", Formula::multiply, *this, other);
  return *this;
}
const Tensor& Tensor::div_(const Operand& other) const {
  update("div_", Formula::divide, *this, other);
  return *this;
}

const Tensor& Tensor::clamp_(double min, double max) const {
  real_dtype("clamp_", {*this});
  check_writable("clamp_", *this);
  kernel::apply(Formula::clamp, mutable_array(), {&array()}, {min, max});
  return *this;
}

}  // namespace gradus
