// The pool's large blocks, and how memory goes back to the system.
//
// Each thread has a Cache of free blocks, sorted into size classes. A large block returns to the cache that
// it came from, whichever thread frees it. Now and then a thread sweeps all the caches, and frees the blocks
// that have lain unused since the sweep before.
#include <gradus/lib/runtime/pool.hpp>

#include <gradus/lib/core/error.hpp>
#include <gradus/lib/kernels/tuning.hpp>
#include <gradus/lib/runtime/cached.hpp>
#include <gradus/lib/runtime/system.hpp>

#include <algorithm>
#include <atomic>
#include <bit>
#include <mutex>
#include <utility>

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

// ---- Sizes

constexpr size_t largest_small = detail::small_classes * alignment;
constexpr size_t classes_per_doubling = 8;

bool is_pooled([[maybe_unused]] size_t bytes) {
#ifdef GRADUS_POOL_OFF
  return false;
#else
  return bytes > 0 && bytes <= tuning::largest_pooled;
#endif
}

// Rounds up to the size of a class, by an eighth at most.
size_t block_size(size_t bytes) {
  const size_t step = std::max(alignment, std::bit_floor(bytes - 1) / classes_per_doubling);
  return (bytes + step - 1) & ~(step - 1);
}

// Numbers the sizes that block_size() gives for large blocks.
constexpr size_t class_of(size_t size) {
  const size_t doublings = std::bit_width(size / largest_small) - 1;
  const size_t step = (largest_small << doublings) / classes_per_doubling;
  return doublings * classes_per_doubling + (size >> std::countr_zero(step)) - classes_per_doubling;
}

// ---- The system's memory

constinit std::atomic<size_t> bytes_from_system = 0, bytes_freed_to_heap = 0;

std::align_val_t alignment_of(size_t size) {
  return std::align_val_t{size >= os::huge_page ? os::huge_page : alignment};
}

void* try_system(size_t size) {
  // Linux would grant more than there is, and then kill the process that touches it.
  const size_t limit = cached([] { return os::memory_limit(); });
  if (size > limit || bytes_from_system > limit - size) return nullptr;
  void* block = ::operator new(size, alignment_of(size), std::nothrow);
  if (block == nullptr) return nullptr;
  if (size >= os::huge_page) os::use_huge_pages(block, size);
  bytes_from_system += size;
  return block;
}

void* from_system(size_t size) {
  if (void* block = try_system(size)) return block;
  trim();
  if (void* block = try_system(size)) return block;
  fail("out of memory: could not allocate ", size, " bytes, with ", bytes_from_system.load(), " in use");
}

void to_system(void* block, size_t size) {
  ::operator delete(block, alignment_of(size));
  bytes_from_system -= size;
  bytes_freed_to_heap += size;
}

// ---- Large blocks

constinit std::atomic<int64_t> sweeps = 0;                                 // so far, by all threads
constinit std::atomic<int64_t> sweep_period = tuning::first_sweep_period;  // in ticks: see tick()

constexpr int64_t all_blocks = INT64_MAX;  // As the number of a sweep: every block came back before it.

class Cache;

// The start of a large block, in front of the bytes that were asked for.
struct alignas(alignment) Header {
  Cache* home;
  size_t size;
  Header* next = nullptr;
  int64_t freed_at = 0;  // the value of `sweeps`
};

// Nobody waits for this lock, not even a forked child: whoever finds it taken does without the cache.
class TryLock {
 public:
  bool try_lock() { return !taken_.exchange(true, std::memory_order_acquire); }
  void unlock() { taken_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> taken_ = false;
};

// A thread's free large blocks. It is never destroyed, as blocks may outlive their thread: the next new
// thread takes it over.
class Cache {
 public:
  std::atomic<bool> has_thread = true;
  Cache* next = nullptr;  // in the list of all caches

  Header* take(size_t size) {
    if (const std::unique_lock lock{lock_, std::try_to_lock}) {
      SizeClass& size_class = classes_[class_of(size)];
      peak_in_use_ = std::max(peak_in_use_, owned_ - cached_bytes() + size);
      if (size_class.newest != nullptr) return unlink(size_class.newest);
      if (size_class.was_swept) sweep_less_often();
      // A step's sizes are not all in use at once, hence the margin. Beyond it, the sizes have changed.
      if (owned_ + size > peak_in_use_ + peak_in_use_ / 2 + tuning::negligible_bytes)
        free_older_than(all_blocks);
    }
    auto* block = new (from_system(size)) Header{this, size};
    owned_ += size;
    return block;
  }

  void keep(Header* block) {
    const std::unique_lock lock(lock_, std::try_to_lock);
    if (!lock || !has_thread) return free(block);
    block->freed_at = sweeps;
    block->next = std::exchange(classes_[class_of(block->size)].newest, block);
    cached_.store(cached_bytes() + block->size, std::memory_order_relaxed);
  }

  // Frees the blocks that came back before that sweep.
  void sweep(int64_t number) {
    if (const std::unique_lock lock{lock_, std::try_to_lock}) {
      free_older_than(number);
      peak_in_use_ = std::min<size_t>(peak_in_use_, owned_);
    }
  }

  [[nodiscard]] size_t cached_bytes() const { return cached_.load(std::memory_order_relaxed); }

 private:
  struct SizeClass {
    Header* newest = nullptr;  // The list goes on to ever older blocks.
    bool was_swept = false;
  };

  Header* unlink(Header*& link) {
    cached_.store(cached_bytes() - link->size, std::memory_order_relaxed);
    return std::exchange(link, link->next);
  }

  void free(Header* block) {
    owned_ -= block->size;
    to_system(block, block->size);
  }

  void free_older_than(int64_t number) {
    for (SizeClass& size_class : classes_) {
      Header** link = &size_class.newest;
      while (*link != nullptr && (*link)->freed_at >= number) link = &(*link)->next;
      if (*link != nullptr) size_class.was_swept = number != all_blocks;
      while (*link != nullptr) free(unlink(*link));
    }
  }

  // A size that was swept away is wanted again, so the program's step may be longer than the period.
  void sweep_less_often() {
    sweep_period = 2 * sweep_period;
    for (SizeClass& size_class : classes_) size_class.was_swept = false;
  }

  TryLock lock_;
  std::array<SizeClass, class_of(tuning::largest_pooled) + 2> classes_{};
  std::atomic<size_t> owned_ = 0, cached_ = 0;  // The bytes of all its blocks, and of the free ones.
  size_t peak_in_use_ = 0;
};

constinit std::atomic<Cache*> all_caches = nullptr;

// One that an ended thread has left, or else a new one.
Cache* claim_cache() {
  for (Cache* cache = all_caches; cache != nullptr; cache = cache->next) {
    if (!cache->has_thread.exchange(true)) return cache;
  }
  auto* cache = new Cache;
  while (!all_caches.compare_exchange_weak(cache->next, cache)) {
  }
  return cache;
}

// ---- Small blocks

// Frees all of a list but its first `kept` blocks, and allows as many again before the next pruning.
void prune_small_list(size_t size_class, size_t kept) {
  FreeBlock** link = &small_lists.first[size_class];
  for (size_t i = 0; i < kept && *link != nullptr; ++i) link = &(*link)->next;
  while (*link != nullptr) to_system(std::exchange(*link, (*link)->next), (size_class + 1) * alignment);
  small_lists.room[size_class] = kept;
}

void free_small_lists() {
  for (size_t size_class = 0; size_class < detail::small_classes; ++size_class)
    prune_small_list(size_class, 0);
}

// ---- Threads

struct ThreadState {
  Cache* cache = nullptr;
  bool has_ended = false;  // Tensors in thread-local and static objects may be freed after that.
  int64_t ticks = 0, sweeps_seen = 0;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadState this_thread;

struct CleanUpAtThreadExit {
  ~CleanUpAtThreadExit() {
    free_small_lists();
    this_thread.cache->sweep(all_blocks);
    std::exchange(this_thread.cache, nullptr)->has_thread = false;
    this_thread.has_ended = true;
  }
};

// Null once the thread has ended.
Cache* own_cache() {
  if (this_thread.cache == nullptr && !this_thread.has_ended) [[unlikely]] {
    this_thread.cache = claim_cache();
    thread_local const CleanUpAtThreadExit clean_up;
  }
  return this_thread.cache;
}

void trim_heap() {
  bytes_freed_to_heap = 0;
  os::trim_heap();
}

// Time is counted in use of the pool, so that a slow or suspended program keeps what its step needs.
void tick(int64_t ticks) {
  this_thread.ticks += ticks;
  if (this_thread.ticks < sweep_period) [[likely]]
    return;
  this_thread.ticks = 0;
  // If another thread has swept during this period, the exchange fails and brings `sweeps_seen` up to date.
  if (!sweeps.compare_exchange_strong(this_thread.sweeps_seen, this_thread.sweeps_seen + 1)) return;
  const int64_t previous_sweep = this_thread.sweeps_seen++;
  for (Cache* cache = all_caches; cache != nullptr; cache = cache->next) {
    if (cache->cached_bytes() > tuning::negligible_bytes) cache->sweep(previous_sweep);
  }
  // Trimming walks the entire heap, so it waits until a good part of that is free.
  if (bytes_freed_to_heap > tuning::negligible_bytes + bytes_from_system / 4) trim_heap();
}

}  // namespace

void* detail::allocate_slowly(size_t bytes) {
  if (!is_pooled(bytes)) return from_system(bytes);
  if (bytes <= largest_small) return from_system(block_size(bytes));
  const size_t size = block_size(sizeof(Header) + bytes);
  Cache* cache = own_cache();
  Header* header = cache != nullptr ? cache->take(size) : new (from_system(size)) Header{nullptr, size};
  tick(1 + size / tuning::bytes_per_tick);
  return header + 1;
}

void detail::release_slowly(void* block, size_t bytes) noexcept {
  if (!is_pooled(bytes)) return to_system(block, bytes);
  if (bytes > largest_small) {
    Header* header = static_cast<Header*>(block) - 1;
    return header->home != nullptr ? header->home->keep(header) : to_system(header, header->size);
  }
  const size_t size = block_size(bytes), kept = tuning::small_list_bytes / size;
  if (own_cache() == nullptr) return to_system(block, size);
  prune_small_list(size / alignment - 1, kept);
  release(block, bytes);
  tick(kept / tuning::small_blocks_per_tick);
}

size_t cached_bytes() { return this_thread.cache != nullptr ? this_thread.cache->cached_bytes() : 0; }

void trim() {
  free_small_lists();
  for (Cache* cache = all_caches; cache != nullptr; cache = cache->next) cache->sweep(all_blocks);
  sweep_period = tuning::first_sweep_period;
  trim_heap();
}

}  // namespace gradus::pool
