// Tensor's elements and gradient. Its views and in-place updates are among the ops.
#include <gradus/autograd/tensor.hpp>

#include <gradus/autograd/mode.hpp>
#include <gradus/autograd/node.hpp>

#include <algorithm>

namespace gradus {
namespace {

constinit const Tensor no_tensor;

// The caller's buffer as a tensor of this shape.
Tensor buffer_like(const char* op, const Tensor& x, const void* data, int64_t count, DType dtype) {
  if (count != x.numel())
    fail(op, ": a tensor of shape ", x.shape(), " has ", x.numel(), " elements, the buffer ", count);
  return Tensor(Array::borrow(const_cast<void*>(data), x.shape(), contiguous_strides(x.shape()), dtype));
}

}  // namespace

void TensorImpl::destroy(TensorImpl* impl) noexcept {
  const Ref<autograd::Node> node(impl->node);
  impl->~TensorImpl();
  pool::release(impl, sizeof(TensorImpl));
}

void Tensor::fail_undefined() {
  fail("the tensor is undefined: it was default-made, moved from, or is a missing gradient");
}

int64_t Tensor::size(int64_t dim) const {
  if (shape().empty()) fail("size: a tensor of shape [] has no dimension ", dim);
  return shape()[wrap_dim("size", dim, shape())];
}

const Array& Tensor::array_to_read() const {
  const autograd::Node* op = autograd::detail::modes.recorded_backward;
  if (op == nullptr) return array();
  const auto is_this_with_history = [this](const autograd::Saved& saved) {
    return saved.tensor.defined() && (saved.is_output || saved.tensor.requires_grad()) &&
           &saved.tensor.array().storage() == &array().storage();
  };
  if (requires_grad() || std::ranges::any_of(op->saved, is_this_with_history)) {
    fail(op->name,
         ": its backward function reads plain numbers out of a tensor, so it has a first derivative only; "
         "write the gradient in gradus's ops for create_graph to pass through it");
  }
  return array();
}

double Tensor::item() const {
  if (numel() != 1) fail("item: expected one element, got shape ", shape());
  return with_type(dtype(), [this]<class T>(T) { return static_cast<double>(*array_to_read().data<T>()); });
}

const void* Tensor::contiguous_data(DType wanted) const {
  if (wanted != dtype()) fail("values: the tensor is ", dtype(), ", not ", wanted, "; convert it with .to()");
  if (!is_contiguous())
    fail("values: the tensor of shape ", shape(), " is strided; call .contiguous() first");
  return array_to_read().data();
}

void Tensor::write_to(void* data, int64_t count, DType type) const {
  const NoGrad guard;
  buffer_like("copy_to", *this, data, count, type).copy_(Tensor(array_to_read()));
}

void Tensor::read_from(const void* data, int64_t count, DType type) const {
  const GradMode guard(is_grad_enabled() && !is_leaf());  // filling an input or a parameter needs no NoGrad
  copy_(buffer_like("copy_from", *this, data, count, type));
}

Tensor Tensor::detach() const { return Tensor(array()); }

bool Tensor::is_leaf() const { return impl().node == nullptr || impl_->node->is_leaf(); }

Tensor Tensor::requires_grad_(bool required) const {
  if (required && !is_real(dtype()))
    fail("requires_grad_: only f32 and f64 tensors have gradients, got ", dtype());
  if (!required && !is_leaf())
    fail("requires_grad_: an op made this tensor; use .detach() to cut its history");
  if (required && impl_->node == nullptr) {
    impl_->node = autograd::Node::create_leaf(shape(), dtype());
    impl_->is_parameter = true;
  }
  impl_->requires_grad = required;
  return *this;
}

const Tensor& Tensor::grad() const& { return impl().node != nullptr ? impl_->node->grad : no_tensor; }

void Tensor::set_grad(Tensor gradient) const {
  if (gradient.defined()) {
    if (impl().node == nullptr || !is_leaf()) fail("set_grad: expected a leaf that requires a gradient");
    if (gradient.shape() != shape() || gradient.dtype() != dtype()) {
      fail("set_grad: expected ", dtype(), " ", shape(), ", got ", gradient.dtype(), " ", gradient.shape());
    }
    gradient = Tensor(gradient.array().contiguous());
  }
  if (impl().node != nullptr) impl_->node->grad = std::move(gradient);
}

void Tensor::set_data(const Tensor& values) const {
  if (!is_leaf()) fail("set_data: expected a leaf, but an op made this tensor");
  if (autograd::Node* leaf = impl_->node) {
    if (!is_real(values.dtype()))
      fail("set_data: a tensor with a gradient must stay real, got ", values.dtype());
    if (values.shape() == shape()) {
      if (leaf->grad.defined()) leaf->grad = leaf->grad.to(values.dtype());
      leaf->dtype = values.dtype();
    } else {  // graphs that used the old shape keep the old node
      const Ref<autograd::Node> old(
          std::exchange(impl_->node, autograd::Node::create_leaf(values.shape(), values.dtype())));
    }
  }
  const std::uint64_t version = array().storage().version;
  impl_->array = values.array();
  array().storage().version += version + 1;  // so that graphs which saved the old elements notice
}

}  // namespace gradus
