#include <gradus/lib/runtime/pool.hpp>

#include <gradus/lib/core/error.hpp>

#include <algorithm>
#include <bit>
#include <memory>
#include <utility>

#include <sys/mman.h>
#include <unistd.h>

#if defined(__SANITIZE_ADDRESS__)
#define GRADUS_POOL_OFF
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define GRADUS_POOL_OFF
#endif
#endif

namespace gradus::pool {

constinit thread_local detail::SmallLists detail::small_lists{};

namespace {

using detail::FreeBlock;
using detail::small_lists;
using std::size_t;

#ifdef GRADUS_POOL_OFF
constexpr size_t largest_pooled = 0;
#else
constexpr size_t largest_pooled = size_t{256} << 20U;
#endif
constexpr size_t largest_small = detail::small_classes * alignment;
constexpr size_t small_list_bytes = size_t{2} << 20U;
constexpr size_t huge_page = size_t{2} << 20U;

// Above the small blocks there are eight sizes to each doubling.
size_t block_size(size_t bytes) {
  if (bytes > largest_pooled) return bytes;
  const size_t step = std::max(alignment, std::bit_floor(bytes - 1) / 8);
  return (bytes + step - 1) & ~(step - 1);
}

size_t large_class(size_t size) {
  return std::bit_width(size) * 8 + (size >> (std::bit_width(size) - 4)) - 8;
}

std::align_val_t alignment_of(size_t size) {
  return std::align_val_t{size >= huge_page ? huge_page : alignment};
}

void* from_system(size_t size) {
  // Linux would grant more than the machine has, and then kill the process that touches it.
  static const auto installed = static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  void* block = size <= installed ? ::operator new(size, alignment_of(size), std::nothrow) : nullptr;
  if (block == nullptr) fail("out of memory: could not allocate ", size, " bytes");
#ifdef MADV_HUGEPAGE
  if (size >= huge_page) madvise(block, size / huge_page * huge_page, MADV_HUGEPAGE);
#endif
  return block;
}

void to_system(void* block, size_t size) { ::operator delete(block, alignment_of(size)); }

void empty_list(FreeBlock*& list, size_t size) {
  while (list != nullptr) to_system(std::exchange(list, list->next), size);
}

class Cache;
[[gnu::tls_model("initial-exec")]] constinit thread_local Cache* thread_cache = nullptr;
// Tensors in other thread-local or static objects may outlive this thread's cache.
constinit thread_local bool cache_is_gone = false;

class Cache {
 public:
  Cache() { trim(); }
  Cache(const Cache&) = delete;
  Cache& operator=(const Cache&) = delete;
  ~Cache() {
    trim();
    small_lists.room = {};
    thread_cache = nullptr;
    cache_is_gone = true;
  }

  void* take(size_t size) {
    List& list = lists_[large_class(size)];
    void* block = list.first;
    if (block != nullptr) {
      list.first = list.first->next;
      cached_ -= size;
    } else {
      // Sizes that are no longer asked for make way.
      if (in_use_ + cached_ + size > budget()) trim_large();
      block = from_system(size);
    }
    in_use_ += size;
    peak_ = std::max(peak_, in_use_);
    return block;
  }

  void keep(void* block, size_t size) {
    in_use_ -= std::min(in_use_, size);  // the block may be another thread's
    if (cached_ + size > budget()) {
      to_system(block, size);
      return;
    }
    List& list = lists_[large_class(size)];
    list = {new (block) FreeBlock{list.first}, size};
    cached_ += size;
  }

  void trim() {
    trim_large();
    peak_ = in_use_;
    for (size_t i = 0; i < detail::small_classes; ++i) {
      empty_list(small_lists.first[i], (i + 1) * alignment);
      small_lists.room[i] = small_list_bytes / ((i + 1) * alignment);
    }
  }

  [[nodiscard]] size_t cached() const { return cached_; }

 private:
  struct List {
    FreeBlock* first = nullptr;
    size_t size = 0;
  };

  // Room for the sizes of one step, which are not all in use at the same moment.
  [[nodiscard]] size_t budget() const {
    return std::min(peak_ + peak_ / 2 + (size_t{16} << 20U), size_t{8} << 30U);
  }

  void trim_large() {
    for (List& list : lists_) empty_list(list.first, list.size);
    cached_ = 0;
  }

  std::array<List, 256> lists_{};
  size_t cached_ = 0, in_use_ = 0, peak_ = 0;
};

// Opens the thread's small lists too.
[[gnu::noinline]] Cache* open_cache() {
  if (cache_is_gone) return nullptr;
  thread_local const std::unique_ptr<Cache> cache = std::make_unique<Cache>();
  return thread_cache = cache.get();
}

// Null for a block that bypasses the pool.
Cache* cache_for(size_t size) {
  if (size > largest_pooled) return nullptr;
  return thread_cache != nullptr ? thread_cache : open_cache();
}

}  // namespace

void* detail::allocate_slowly(size_t bytes) {
  const size_t size = block_size(bytes);
  Cache* cache = cache_for(size);
  return cache != nullptr && size > largest_small ? cache->take(size) : from_system(size);
}

void detail::release_slowly(void* block, size_t bytes) noexcept {
  const size_t size = block_size(bytes);
  Cache* cache = cache_for(size);
  if (cache != nullptr && size > largest_small) {
    cache->keep(block, size);
  } else {
    to_system(block, size);
  }
}

size_t cached_bytes() {
  const Cache* cache = cache_for(1);
  return cache != nullptr ? cache->cached() : 0;
}

void trim() {
  if (Cache* cache = cache_for(1)) cache->trim();
}

}  // namespace gradus::pool
