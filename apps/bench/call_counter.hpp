// Counts a program's requests for memory and for mutexes, from any library.
//
// It replaces the C library's functions, so include it in one file only.
#pragma once

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdlib>

namespace gradus::bench {

inline std::atomic<std::int64_t> heap_calls = 0;
/// Those of the calling thread alone.
inline constinit thread_local std::int64_t own_heap_calls = 0, own_lock_calls = 0;

inline void* counted(void* block) {
  ++heap_calls;
  ++own_heap_calls;
  return block;
}

}  // namespace gradus::bench

#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define GRADUS_SANITIZED
#endif
#endif

// glibc keeps the originals under other names; a sanitizer has replaced them already.
#if defined(__GLIBC__) && !defined(GRADUS_SANITIZED) && !defined(__SANITIZE_ADDRESS__) && \
    !defined(__SANITIZE_THREAD__)

namespace gradus::bench {
inline constexpr bool counts_calls = true;
}

// NOLINTBEGIN(misc-definitions-in-headers)
extern "C" {

void* __libc_malloc(std::size_t size);
void* __libc_calloc(std::size_t count, std::size_t size);
void* __libc_realloc(void* block, std::size_t size);
void* __libc_memalign(std::size_t alignment, std::size_t size);

void* malloc(std::size_t size) noexcept { return gradus::bench::counted(__libc_malloc(size)); }
void* calloc(std::size_t count, std::size_t size) noexcept {
  return gradus::bench::counted(__libc_calloc(count, size));
}
void* realloc(void* block, std::size_t size) noexcept {
  return gradus::bench::counted(__libc_realloc(block, size));
}
void* memalign(std::size_t alignment, std::size_t size) noexcept {
  return gradus::bench::counted(__libc_memalign(alignment, size));
}
void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept { return memalign(alignment, size); }
int posix_memalign(void** block, std::size_t alignment, std::size_t size) noexcept {
  *block = memalign(alignment, size);
  return *block != nullptr ? 0 : ENOMEM;
}

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  // Not a static with an initializer: libc++ would lock a mutex to guard that.
  using Lock = int (*)(pthread_mutex_t*);
  static constinit std::atomic<Lock> original = nullptr;
  if (original == nullptr) original = reinterpret_cast<Lock>(dlsym(RTLD_NEXT, "pthread_mutex_lock"));
  ++gradus::bench::own_lock_calls;
  return original.load()(mutex);
}
}
// NOLINTEND(misc-definitions-in-headers)
#else
namespace gradus::bench {
inline constexpr bool counts_calls = false;
}
#endif
