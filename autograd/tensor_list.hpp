// Passing several tensors to a function without copying their handles.
#pragma once

#include <gradus/autograd/tensor.hpp>

#include <initializer_list>

namespace gradus::autograd {

/// Names a tensor for the length of one call.
struct TensorRef {
  TensorRef(const Tensor& named) : tensor(&named) {}
  const Tensor* tensor;
};

/// `{a, b}`, a vector or a span of tensors, for the length of one call.
class TensorList {
 public:
  TensorList() = default;
  TensorList(const std::initializer_list<TensorRef>& list) : TensorList(std::data(list), list.size(), true) {}
  template <std::size_t N>
  TensorList(const std::array<TensorRef, N>& list) : TensorList(list.data(), N, true) {}
  TensorList(std::span<const Tensor> list) : TensorList(list.data(), list.size(), false) {}
  template <class Allocator>
  TensorList(const std::vector<Tensor, Allocator>& list) : TensorList(std::span(list)) {}

  [[nodiscard]] std::size_t size() const { return size_; }
  const Tensor& operator[](std::size_t i) const {
    return by_ref_ ? *static_cast<const TensorRef*>(items_)[i].tensor : static_cast<const Tensor*>(items_)[i];
  }
  [[nodiscard]] bool contains(const Tensor& tensor) const {
    for (std::size_t i = 0; i < size_; ++i) {
      if ((*this)[i].is_same(tensor)) return true;
    }
    return false;
  }

 private:
  TensorList(const void* items, std::size_t size, bool by_ref)
      : items_(items), size_(static_cast<std::uint32_t>(size)), by_ref_(by_ref) {}

  // Two words, so that it is passed in registers.
  const void* items_ = nullptr;
  std::uint32_t size_ = 0;
  bool by_ref_ = false;
};

}  // namespace gradus::autograd
