// The memory pool behind every tensor, graph node and scratch buffer.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <new>
#include <vector>

/// Freed blocks are kept and handed out again, so that a steady training step waits for no lock and never
/// reaches the heap. Any thread may free any block. What is kept goes back to the system when it has lain
/// unused for long, when memory runs short, and when its thread ends. Under AddressSanitizer nothing is kept.
namespace gradus::pool {

inline constexpr std::size_t alignment = 64;

namespace detail {

struct FreeBlock {
  FreeBlock* next;
};

// Small blocks, of up to 1 KB (tensors, graph nodes, tiny arrays), are served inline from the thread's own
// free lists, one for each multiple of the alignment. pool.cpp does the rest.
inline constexpr std::size_t small_classes = 16;
struct SmallLists {
  std::array<FreeBlock*, small_classes> first;
  std::array<std::uint32_t, small_classes> room;  // how many blocks may be added before a list is pruned
};
[[gnu::tls_model("initial-exec")]] extern constinit thread_local SmallLists small_lists;

void* allocate_slowly(std::size_t bytes);
void release_slowly(void* block, std::size_t bytes) noexcept;

}  // namespace detail

/// An aligned block of at least one byte. Running out of memory is an Error.
[[gnu::always_inline]] inline void* allocate(std::size_t bytes) {
  const std::size_t size_class = (bytes - 1) / alignment;
  detail::SmallLists& lists = detail::small_lists;
  if (size_class >= detail::small_classes || lists.first[size_class] == nullptr) [[unlikely]] {
    return detail::allocate_slowly(bytes);
  }
  detail::FreeBlock* block = lists.first[size_class];
  lists.first[size_class] = block->next;
  return block;
}

/// Takes back a block, with the size that it was asked for with.
[[gnu::always_inline]] inline void release(void* block, std::size_t bytes) noexcept {
  const std::size_t size_class = (bytes - 1) / alignment;
  detail::SmallLists& lists = detail::small_lists;
  if (size_class >= detail::small_classes || lists.room[size_class] == 0) [[unlikely]] {
    detail::release_slowly(block, bytes);
    return;
  }
  lists.first[size_class] = new (block) detail::FreeBlock{lists.first[size_class]};
  --lists.room[size_class];
}

/// What the calling thread keeps in blocks over 1 KB.
std::size_t cached_bytes();
/// Gives the system back the calling thread's free blocks, and those over 1 KB of every other thread.
void trim();

/// Lets a standard container draw on the pool.
template <class T>
struct Allocator {
  using value_type = T;
  Allocator() = default;
  template <class U>
  Allocator(const Allocator<U>& /*other*/) {}
  // NOLINTBEGIN(bugprone-sizeof-expression): T may well be a pointer
  T* allocate(std::size_t count) { return static_cast<T*>(pool::allocate(count * sizeof(T))); }
  void deallocate(T* block, std::size_t count) noexcept {
    release(static_cast<void*>(block), count * sizeof(T));
  }
  // NOLINTEND(bugprone-sizeof-expression)
  bool operator==(const Allocator&) const = default;
};

template <class T>
using Vector = std::vector<T, Allocator<T>>;

/// Uninitialized working space for a kernel.
template <class T>
class Scratch {
 public:
  explicit Scratch(std::int64_t count)
      : count_(count > 0 ? count : 1), data_(Allocator<T>().allocate(count_)) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { Allocator<T>().deallocate(data_, count_); }

  [[nodiscard]] T* data() const { return data_; }
  T& operator[](std::int64_t i) const { return data_[i]; }

 private:
  std::size_t count_;
  T* data_;
};

}  // namespace gradus::pool
