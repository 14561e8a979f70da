// All that the library asks of the operating system. A port rewrites system.cpp and nothing else.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gradus {

/// An open file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  operator int() const { return number_; }

 private:
  int number_;
};

/// Reads any part of a regular file.
class InputFile {
 public:
  explicit InputFile(std::string path);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::int64_t size() const { return size_; }
  /// A range that the file doesn't hold is an Error.
  void read(std::int64_t offset, std::span<std::byte> bytes) const;
  [[nodiscard]] std::string read(std::int64_t offset, std::int64_t count) const;

 private:
  std::string path_;
  Descriptor file_;
  std::int64_t size_ = 0;
};

}  // namespace gradus

// Not `system`, which would hide the C function from a program that says `using namespace gradus`.
namespace gradus::os {

/// The time on a clock that never jumps.
double seconds();

// Cores and memory

struct Limits {
  double cores = std::numeric_limits<double>::infinity(), bytes = std::numeric_limits<double>::infinity();
};
/// The tightest limits of the process's control groups, version 1 or 2, which is how containers set theirs.
/// `root` is the folder that holds proc/ and sys/.
Limits cgroup_limits(const std::string& root = "/");
/// The numbers of the cores that the process may run on, in order.
std::vector<int> allowed_cores();
/// The bytes of the machine's memory and swap space, or the container's limit where that is lower.
std::size_t memory_limit();

inline constexpr std::size_t huge_page = std::size_t{2} << 20U;
/// Asks for huge pages behind a block that starts on one.
void use_huge_pages(void* block, std::size_t bytes);
/// Makes the C library hand the free parts of its heap to the system.
void trim_heap();

// Threads, forks and signals

/// A thread's rounding mode and its treatment of denormals.
enum class FloatMode : std::uint64_t {};
FloatMode float_mode();
void set_float_mode(FloatMode mode);

/// It changes in a forked child, which has none of its parent's other threads.
int process_id();
/// Whether this process was forked from one that had started threads.
bool lost_threads_in_fork();

/// The one lock for the library's global state. fork() waits for it, so a child never finds it taken.
class GlobalLock {
 public:
  GlobalLock();
  GlobalLock(const GlobalLock&) = delete;
  GlobalLock& operator=(const GlobalLock&) = delete;
  ~GlobalLock();
};

/// Sends the signals that train::StopOnSignal describes to `handler`, until they are restored.
void catch_stop_signals(void (*handler)(int));
void restore_stop_signals();

// Files. lib/file.hpp has the interface for users.

/// Throws "cannot VERB PATH: " with the reason why the last call to the system failed.
[[noreturn]] void fail_from_errno(const char* verb, const std::string& path);
bool is_writable(const std::string& path);
void write_file(const std::string& path, std::span<const std::string_view> pieces);

}  // namespace gradus::os
