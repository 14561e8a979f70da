// Array, the strided view of memory that kernels work on, and the Storage behind it.
#pragma once

#include <gradus/lib/core/dtype.hpp>
#include <gradus/lib/core/ref.hpp>
#include <gradus/lib/core/shape.hpp>
#include <gradus/lib/runtime/pool.hpp>

#include <memory>

namespace gradus {

/// The memory behind one or more arrays. Our own elements follow it in the same pool block.
struct alignas(pool::alignment) Storage : Counted {
  std::size_t bytes = 0;              ///< Of our own elements.
  std::uint64_t version = 0;          ///< Counts in-place changes.
  bool borrowed = false;              ///< The elements are somebody else's.
  std::shared_ptr<const void> owner;  ///< Keeps borrowed elements alive, if set.

  static Storage* create(std::size_t bytes) {
    void* block = bytes <= few_bytes ? pool::allocate(sizeof(Storage) + few_bytes)
                                     : pool::allocate(sizeof(Storage) + bytes);
    auto* storage = new (block) Storage;
    storage->bytes = bytes;
    return storage;
  }
  static void destroy(Storage* storage) noexcept {
    const std::size_t bytes = storage->bytes;
    storage->~Storage();
    if (bytes <= few_bytes) return pool::release(storage, sizeof(Storage) + few_bytes);
    pool::release(storage, sizeof(Storage) + bytes);
  }

 private:
  // Tiny arrays share one size of block, so the processor needn't wait for their sizes to be multiplied out.
  static constexpr std::size_t few_bytes = 128;
};

/// A strided n-dimensional view of a Storage. Copies share their elements, and `const` guards the view, not
/// the elements. Nothing here checks its arguments: the public ops do that.
class Array {
 public:
  Array() = default;
  /// Uninitialized and contiguous.
  Array(const Shape& shape, DType dtype) : numel_(1), dtype_(dtype) {
    shape_.resize(shape.size());
    strides_.resize(shape.size());
    for (int64_t dim = shape.size() - 1; dim >= 0; --dim) {
      const int64_t size = shape.begin()[dim];
      shape_.begin()[dim] = size;  // one at a time: a vector load would stall on sizes just written
      strides_.begin()[dim] = numel_;
      if (size <= 0 || __builtin_mul_overflow(numel_, size, &numel_) || numel_ > Shape::max_elements)
          [[unlikely]] {
        numel_ = shape.numel();  // which is 0, or an Error
        shape_ = shape;
        strides_ = contiguous_strides(shape);
        break;
      }
    }
    storage_ = Ref(Storage::create(numel_ * size_of(dtype)));
    data_ = storage_.get() + 1;
  }
  /// Uninitialized, with its dimensions ordered in memory as `order`'s strides are.
  Array(const Shape& shape, DType dtype, const Strides& order);
  /// A view of somebody else's memory.
  static Array borrow(void* data, const Shape& shape, const Strides& strides, DType dtype,
                      std::shared_ptr<const void> owner = {});

  [[nodiscard]] bool defined() const { return static_cast<bool>(storage_); }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] const Strides& strides() const { return strides_; }
  [[nodiscard]] int64_t rank() const { return shape_.size(); }
  [[nodiscard]] int64_t numel() const { return numel_; }
  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] Storage& storage() const { return *storage_; }
  /// The first element; null for an undefined array.
  template <class T = std::byte>
  [[nodiscard]] T* data() const {
    return static_cast<T*>(data_);
  }

  /// Row-major with no gaps. The stride of a dimension of size 1 may still be anything.
  [[nodiscard]] bool is_contiguous() const { return contiguous_; }
  /// Contiguous once its dimensions are put in some order.
  [[nodiscard]] bool is_dense() const { return contiguous_ || is_permuted_contiguous(); }
  /// Whether an expanded dimension makes several indices name one element.
  [[nodiscard]] bool repeats_elements() const;
  /// Whether writing here can change no other array.
  [[nodiscard]] bool is_exclusive() const { return storage_->unique() && !storage_->borrowed && is_dense(); }
  /// The dimensions from the outermost in memory to the innermost.
  [[nodiscard]] Dims memory_order() const;

  /// Views. Dimensions are in [0, rank), and `offset` is in elements.
  [[nodiscard]] Array view(const Shape& shape, const Strides& strides, int64_t offset = 0) const;
  [[nodiscard]] Array permute(const Dims& order) const;
  [[nodiscard]] Array transpose(int64_t a, int64_t b) const;
  [[nodiscard]] Array narrow(int64_t dim, int64_t start, int64_t length, int64_t step = 1) const;
  [[nodiscard]] Array select(int64_t dim, int64_t index) const;
  [[nodiscard]] Array expand(const Shape& shape) const;
  /// A view where the strides allow one, else a copy.
  [[nodiscard]] Array reshape(const Shape& shape) const;

  /// This array if it is contiguous (or undefined), else a copy that is.
  [[nodiscard]] Array contiguous() const;
  /// A contiguous copy, converted.
  [[nodiscard]] Array copy(DType dtype) const;

 private:
  [[nodiscard]] bool is_permuted_contiguous() const;

  Ref<Storage> storage_;
  void* data_ = nullptr;
  Shape shape_;
  Strides strides_;
  int64_t numel_ = 0;
  DType dtype_ = DType::f32;
  bool contiguous_ = true;
};

}  // namespace gradus
