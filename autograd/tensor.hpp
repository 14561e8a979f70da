// Tensor: an array that can remember how it was computed.
#pragma once

#include <gradus/autograd/values.hpp>

#include <atomic>
#include <span>
#include <vector>

namespace gradus {

class Operand;
namespace autograd {
class Node;
}  // namespace autograd

struct BackwardOptions {
  bool retain_graph = false;  ///< Keep what the graph saved, for another pass.
};

/// What the copies of a Tensor share.
struct TensorImpl : Counted {
  Array array;
  autograd::Node* node = nullptr;  ///< Owned. The op that made the tensor, or a leaf's own node.
  bool requires_grad = false;
  bool is_parameter = false;  ///< A leaf that requires a gradient, or did before it was frozen.
  /// It was assigned to a handle that held a parameter, as in `layer.weight = w`. A Module that finds such a
  /// tensor among its members refuses it, where it would otherwise take it for a buffer and never train it.
  std::atomic<bool> replaced_parameter = false;
  bool is_buffer = false;  ///< nn::buffer made it, so it may take a parameter's place.

  explicit TensorImpl(Array values) : array(std::move(values)) {}
  TensorImpl(const Shape& shape, DType dtype) : array(shape, dtype) {}
  static void destroy(TensorImpl* impl) noexcept;

  /// Takes over a reference to the node of the op that made the tensor.
  void adopt(autograd::Node* history) {
    node = history;
    requires_grad = true;
  }
};

/// An n-dimensional array that can remember how it was computed. It is a handle: copies name the same tensor,
/// and `const` guards the handle, not the elements. A default-made or moved-from tensor is undefined, and
/// using it is an Error.
class Tensor {
 public:
  constexpr Tensor() = default;
  explicit Tensor(Array array)
      : impl_(new(pool::allocate(sizeof(TensorImpl))) TensorImpl(std::move(array))) {}
  explicit Tensor(Ref<TensorImpl> impl) : impl_(std::move(impl)) {}
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  Tensor& operator=(const Tensor& other) & { return *this = Tensor(other); }
  Tensor& operator=(Tensor&& other) & noexcept {
    if (impl_ && other.impl_ && (impl_->is_parameter || impl_->replaced_parameter))
      other.impl_->replaced_parameter.store(true, std::memory_order_relaxed);
    impl_ = std::move(other.impl_);
    return *this;
  }
  void operator=(const Operand&) && = delete;  // it would change no element: write x[i].copy_(y) or .fill_(1)

  [[nodiscard]] bool defined() const { return static_cast<bool>(impl_); }
  [[nodiscard]] bool is_same(const Tensor& other) const { return impl_.get() == other.impl_.get(); }
  // A temporary gives copies, here and in grad() and values(), because references into it would dangle.
  [[nodiscard]] const Shape& shape() const& { return array().shape(); }
  [[nodiscard]] Shape shape() const&& { return array().shape(); }
  [[nodiscard]] const Strides& strides() const& { return array().strides(); }
  [[nodiscard]] Strides strides() const&& { return array().strides(); }
  [[nodiscard]] int64_t dim() const { return array().rank(); }
  [[nodiscard]] int64_t size(int64_t dim) const;
  [[nodiscard]] int64_t numel() const { return array().numel(); }
  [[nodiscard]] DType dtype() const { return array().dtype(); }
  [[nodiscard]] bool is_contiguous() const { return array().is_contiguous(); }

  // Reading and writing elements, always in row-major order.

  /// The one element of a tensor that has one.
  [[nodiscard]] double item() const;
  template <Number T>
  [[nodiscard]] T item() const {
    const double value = item();
    return dtype() == DType::i64 ? static_cast<T>(*array().data<int64_t>()) : Scalar::convert<T>(value);
  }
  /// The elements themselves. The tensor must be contiguous and of type T.
  template <Element T>
  [[nodiscard]] std::span<const T> values() const& {
    return {static_cast<const T*>(contiguous_data(dtype_of<T>)), static_cast<std::size_t>(numel())};
  }
  template <Element T>
  [[nodiscard]] OwnedValues<T> values() const&& {
    const bool has_other_owner =
        !impl().unique() || !array().storage().unique() || array().storage().borrowed;
    return {array(), values<T>(), has_other_owner};
  }
  template <Number T>
  [[nodiscard]] std::vector<T> to_vector() const {
    const Array converted = array_to_read().copy(dtype_of<T>);
    const auto* first = converted.data<Stored<T>>();
    return std::vector<T>(first, first + converted.numel());
  }
  /// These take a span, a vector or an array of numel() numbers of any type, and convert.
  template <class Range>
  void copy_to(Range&& range) const {
    const std::span to(range);
    using T = typename decltype(to)::value_type;
    if constexpr (Element<T>) {
      write_to(to.data(), std::ssize(to), dtype_of<T>);
    } else {
      const pool::Scratch<Stored<T>> stored(std::ssize(to));
      write_to(stored.data(), std::ssize(to), dtype_of<T>);
      for (std::size_t i = 0; i < to.size(); ++i) to[i] = static_cast<T>(stored[i]);
    }
  }
  template <class Range>
  void copy_from(const Range& range) const {
    const std::span from(range);
    using T = typename decltype(from)::value_type;
    if constexpr (Element<T>) {
      read_from(from.data(), std::ssize(from), dtype_of<T>);
    } else {
      copy_from(pool::Vector<Stored<T>>(from.begin(), from.end()));
    }
  }

  // Views, which share the elements, and copies (ops/views.cpp). All are differentiable.

  /// One size may be -1. Copies only where the strides allow no view.
  [[nodiscard]] Tensor reshape(const Shape& shape) const;
  [[nodiscard]] Tensor flatten(int64_t start_dim = 0, int64_t end_dim = -1) const;
  [[nodiscard]] Tensor squeeze() const;
  [[nodiscard]] Tensor squeeze(int64_t dim) const;
  [[nodiscard]] Tensor unsqueeze(int64_t dim) const;
  [[nodiscard]] Tensor transpose(int64_t dim0, int64_t dim1) const;
  [[nodiscard]] Tensor permute(const Dims& dims) const;
  /// Python's x[start:stop:step] along `dim`.
  [[nodiscard]] Tensor slice(int64_t dim, int64_t start, int64_t stop = INT64_MAX, int64_t step = 1) const;
  [[nodiscard]] Tensor select(int64_t dim, int64_t index) const;
  /// select(0, index)
  Tensor operator[](int64_t index) const { return select(0, index); }
  /// A size of -1 keeps that dimension.
  [[nodiscard]] Tensor expand(const Shape& shape) const;
  /// A contiguous copy.
  [[nodiscard]] Tensor clone() const;
  /// These two return the tensor itself if there is nothing to change.
  [[nodiscard]] Tensor contiguous() const;
  [[nodiscard]] Tensor to(DType dtype) const;

  // In-place updates (ops/in_place.cpp). They are not differentiable: a parameter takes them under NoGrad,
  // and no gradient passes through a result that they changed.

  const Tensor& copy_(const Tensor& source) const;
  const Tensor& fill_(Scalar value) const;
  const Tensor& zero_() const { return fill_(0); }
  /// x += alpha * other
  const Tensor& add_(const Operand& other, double alpha = 1) const;
  const Tensor& sub_(const Operand& other, double alpha = 1) const;
  const Tensor& mul_(const Operand& other) const;
  const Tensor& div_(const Operand& other) const;
  const Tensor& clamp_(double min, double max) const;
  const Tensor& operator+=(const Operand& other) const { return add_(other); }
  const Tensor& operator-=(const Operand& other) const { return sub_(other); }
  const Tensor& operator*=(const Operand& other) const { return mul_(other); }
  const Tensor& operator/=(const Operand& other) const { return div_(other); }

  // Gradients.

  [[nodiscard]] bool requires_grad() const { return impl().requires_grad; }
  Tensor requires_grad_(bool required = true) const;
  /// Whether no recorded op made this tensor. backward() leaves gradients on leaves only.
  [[nodiscard]] bool is_leaf() const;
  /// Contiguous; undefined until a backward() reaches this leaf.
  [[nodiscard]] const Tensor& grad() const&;
  [[nodiscard]] Tensor grad() const&& { return grad(); }
  /// Replaces a leaf's gradient; an undefined tensor drops it.
  void set_grad(Tensor gradient) const;
  /// The same elements with no history.
  [[nodiscard]] Tensor detach() const;
  /// Adds this one-element tensor's gradient to every leaf that it depends on.
  void backward(BackwardOptions options = {}) const { backward(Tensor(), options); }
  void backward(const Tensor& gradient, BackwardOptions options = {}) const;

  // For code that writes kernels or containers of parameters.

  [[nodiscard]] const Array& array() const { return impl().array; }
  /// The array, for code that takes plain numbers out of it. That is an Error in a backward function whose
  /// result is to be differentiated again, since no derivative can follow those numbers.
  [[nodiscard]] const Array& array_to_read() const;
  /// The array, for a kernel that is about to change it in place: graphs that saved it will notice.
  const Array& mutable_array() const {
    ++array().storage().version;
    return array();
  }
  /// Gives a leaf other elements (of any type and shape) while it stays the same tensor for all its holders.
  /// Its gradient is converted, or dropped if the shape changes.
  void set_data(const Tensor& values) const;
  /// Null unless the tensor requires a gradient.
  [[nodiscard]] autograd::Node* node() const { return impl().requires_grad ? impl_->node : nullptr; }
  [[nodiscard]] TensorImpl& impl() const {
    if (!impl_) fail_undefined();
    return *impl_;
  }

 private:
  template <class T>
  using Stored = std::conditional_t<Element<T>, T, std::conditional_t<std::integral<T>, int64_t, double>>;

  [[noreturn]] static void fail_undefined();
  [[nodiscard]] const void* contiguous_data(DType dtype) const;
  void write_to(void* data, int64_t count, DType dtype) const;
  void read_from(const void* data, int64_t count, DType dtype) const;

  Ref<TensorImpl> impl_;
};

/// An argument that may be a tensor or a plain number. It lasts as long as the call.
class Operand {
 public:
  Operand(const Tensor& tensor) : tensor_(&tensor) {}
  Operand(Scalar number) : number_(number) {}
  template <Number T>
  Operand(T number) : number_(number) {}

  /// Null for a number.
  [[nodiscard]] const Tensor* tensor() const { return tensor_; }
  [[nodiscard]] Scalar number() const { return number_; }

 private:
  const Tensor* tensor_ = nullptr;
  Scalar number_ = 0;
};

}  // namespace gradus
