// The operating system's services, on Linux.
#include <gradus/lib/runtime/system.hpp>

#include <gradus/lib/core/error.hpp>
#include <gradus/lib/core/ref.hpp>

#include <fcntl.h>
#include <malloc.h>
#include <omp.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cfenv>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <mutex>
#include <optional>
#include <set>
#include <system_error>

namespace gradus {

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

// Without O_NONBLOCK, opening a pipe would wait for its writer.
InputFile::InputFile(std::string path)
    : path_(std::move(path)), file_(::open(path_.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
  struct stat status{};
  if (file_ < 0 || ::fstat(file_, &status) != 0) os::fail_from_errno("read", path_);
  if (!S_ISREG(status.st_mode)) fail("cannot read ", path_, ": it is not a regular file");
  size_ = status.st_size;
}

void InputFile::read(std::int64_t offset, std::span<std::byte> bytes) const {
  for (std::int64_t done = 0; done < std::ssize(bytes);) {
    const ssize_t got = ::pread(file_, &bytes[done], bytes.size() - done, offset + done);
    if (got == 0) fail(path_, " is cut short: it ends at byte ", offset + done);
    if (got < 0 && errno != EINTR) os::fail_from_errno("read", path_);
    done += std::max<ssize_t>(got, 0);
  }
}

std::string InputFile::read(std::int64_t offset, std::int64_t count) const {
  if (count > size_ - offset) fail(path_, " is cut short: it has ", size_, " bytes of ", offset + count);
  std::string bytes(count, '\0');
  read(offset, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

}  // namespace gradus

namespace gradus::os {

namespace fs = std::filesystem;

double seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Cores and memory

namespace {

// Lowers `limits` to those of one control group. "max", -1 and a missing file all mean that there is none.
void apply_cgroup(Limits& limits, const fs::path& group) {
  const auto numbers_in = [&](const char* name) {
    std::array<double, 2> numbers{};
    std::ifstream(group / name) >> numbers[0] >> numbers[1];
    return numbers;
  };
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    if (const double bytes = numbers_in(name)[0]; bytes > 0) limits.bytes = std::min(limits.bytes, bytes);
  }
  const std::array version_1{numbers_in("cpu.cfs_quota_us")[0], numbers_in("cpu.cfs_period_us")[0]};
  for (const auto [quota, period] : {numbers_in("cpu.max"), version_1}) {
    if (quota > 0 && period > 0) limits.cores = std::min(limits.cores, quota / period);
  }
}

}  // namespace

Limits cgroup_limits(const std::string& root) {
  Limits limits;
  // Each line is "4:cpu,cpuacct:/group", or "0::/group" in version 2.
  std::ifstream lines(fs::path(root) / "proc/self/cgroup");
  for (std::string id, controllers, group;
       getline(lines, id, ':') && getline(lines, controllers, ':') && getline(lines, group);) {
    // The limits of the enclosing groups hold too, and a container may see its own group as the topmost.
    fs::path folder = fs::path(root) / "sys/fs/cgroup" / controllers;
    apply_cgroup(limits, folder);
    for (const fs::path& name : fs::path(group).relative_path()) apply_cgroup(limits, folder /= name);
  }
  return limits;
}

std::vector<int> allowed_cores() {
  std::set<int> cores;
  cpu_set_t mask{};
  ::sched_getaffinity(::getpid(), sizeof mask, &mask);
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &mask)) cores.insert(core);
  }
  // Under OMP_PROC_BIND the main thread is bound to a single one of OpenMP's places.
  for (int place = 0; omp_get_proc_bind() != omp_proc_bind_false && place < omp_get_num_places(); ++place) {
    std::vector<int> of_place(omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, of_place.data());
    cores.insert(of_place.begin(), of_place.end());
  }
  return {cores.begin(), cores.end()};
}

std::size_t memory_limit() {
  struct sysinfo machine{};
  if (::sysinfo(&machine) != 0) return SIZE_MAX;
  const double installed = static_cast<double>(machine.totalram + machine.totalswap) * machine.mem_unit;
  return static_cast<std::size_t>(std::min(installed, cgroup_limits().bytes));
}

void use_huge_pages(void* block, std::size_t bytes) {
  ::madvise(block, bytes - bytes % huge_page, MADV_HUGEPAGE);
}

void trim_heap() {
#ifdef __GLIBC__
  ::malloc_trim(0);
#endif
}

// Threads, forks and signals

FloatMode float_mode() {
  femode_t state{};
  ::fegetmode(&state);
  FloatMode mode{};
  static_assert(sizeof state <= sizeof mode);
  std::memcpy(&mode, &state, sizeof state);
  return mode;
}

void set_float_mode(FloatMode mode) {
  femode_t state{};
  std::memcpy(&state, &mode, sizeof state);
  ::fesetmode(&state);
}

namespace {

constinit std::mutex global_mutex;
constinit bool parent_had_threads = false, lost_threads = false;

void before_fork() {
  global_mutex.lock();
  parent_had_threads = !GRADUS_ONE_THREAD;
}

void after_fork_in_child() {
  lost_threads = lost_threads || parent_had_threads;
  global_mutex.unlock();
}

// At start-up, because the program's own OpenMP code may start threads before gradus is first used.
[[maybe_unused]] const int fork_handlers =
    ::pthread_atfork(before_fork, [] { global_mutex.unlock(); }, after_fork_in_child);

constexpr std::array stop_signals{SIGINT, SIGTERM, SIGHUP};
std::array<struct sigaction, stop_signals.size()> earlier_actions;

}  // namespace

int process_id() { return ::getpid(); }

bool lost_threads_in_fork() { return lost_threads; }

GlobalLock::GlobalLock() { global_mutex.lock(); }

GlobalLock::~GlobalLock() { global_mutex.unlock(); }

void catch_stop_signals(void (*handler)(int)) {
  for (std::size_t i = 0; i < stop_signals.size(); ++i) {
    const bool is_hangup = stop_signals[i] == SIGHUP;
    ::sigaction(stop_signals[i], nullptr, &earlier_actions[i]);
    if (is_hangup && earlier_actions[i].sa_handler == SIG_IGN) continue;
    struct sigaction action{};
    action.sa_handler = handler;
    // One closed terminal may send SIGHUP twice: through the shell, and through the kernel.
    action.sa_flags = static_cast<int>(is_hangup ? SA_RESTART : SA_RESTART | SA_RESETHAND);
    ::sigaction(stop_signals[i], &action, nullptr);
  }
}

void restore_stop_signals() {
  for (std::size_t i = 0; i < stop_signals.size(); ++i)
    ::sigaction(stop_signals[i], &earlier_actions[i], nullptr);
}

// Files

namespace {

using Pieces = std::span<const std::string_view>;

void write_pieces(int file, Pieces pieces, const std::string& path) {
  for (std::string_view rest : pieces) {
    while (!rest.empty()) {
      const ssize_t written = ::write(file, rest.data(), rest.size());
      if (written >= 0) {
        rest.remove_prefix(written);
      } else if (errno == EAGAIN) {  // an inherited descriptor may be non-blocking
        pollfd room{.fd = file, .events = POLLOUT, .revents = 0};
        ::poll(&room, 1, -1);
      } else if (errno != EINTR) {
        fail_from_errno("write", path);
      }
    }
  }
}

// Whether it is /proc/PID/fd/N, where /dev/stdout, /dev/fd/N and the like lead.
bool names_a_descriptor(const fs::path& target) {
  return target.native().starts_with("/proc/") && target.parent_path().filename() == "fd";
}

// Where a path leads, whether or not a file is there. A descriptor's link to its file is not followed.
fs::path follow_links(const std::string& path) try {
  for (fs::path target = fs::absolute(path);; target = target.parent_path() / fs::read_symlink(target)) {
    target = fs::canonical(target.parent_path()) / target.filename();
    if (names_a_descriptor(target) || !fs::is_symlink(target)) return target;
  }
} catch (const fs::filesystem_error& error) {
  fail("cannot write ", path, ": ", error.code().message());
}

void write_to_stream(const fs::path& target, Pieces pieces, const std::string& path) {
  std::cout.flush();
  std::clog.flush();
  std::fflush(stdout);
  std::fflush(stderr);
  // Opened anew, a descriptor's file would get a second position, and later prints would overwrite ours.
  std::error_code no_proc;
  const bool is_ours = names_a_descriptor(target) &&
                       target.native().starts_with((fs::canonical("/proc/self", no_proc) / "").native());
  const Descriptor stream(is_ours ? ::fcntl(std::stoi(target.filename()), F_DUPFD_CLOEXEC, 0)
                                  : ::open(path.c_str(), O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC));
  if (stream < 0) fail_from_errno("write", path);
  write_pieces(stream, pieces, path);
}

// All writers of a file take turns at one draft, so a killed writer's leftover goes with the next save.
int open_draft(const fs::path& draft, const std::string& path) {
  while (true) {
    const int file = ::open(draft.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (file < 0) fail_from_errno("write", path);
    while (::flock(file, LOCK_EX) != 0 && errno == EINTR) {
    }
    struct stat opened{}, named{};
    if (::fstat(file, &opened) == 0 && ::stat(draft.c_str(), &named) == 0 && opened.st_ino == named.st_ino) {
      return file;
    }
    ::flock(file, LOCK_UN);  // The writer that we waited for has renamed it.
    ::close(file);
  }
}

void replace_file(const fs::path& target, std::optional<mode_t> permissions, Pieces pieces,
                  const std::string& path) {
  constexpr std::size_t longest_name = 128;  // With more, the draft's might pass a file system's limit.
  std::string name = target.filename();
  if (name.size() > longest_name) name = std::to_string(std::hash<std::string>()(name));
  const fs::path draft = target.parent_path() / join(".", name, ".partial");

  // The lock is given up by hand: closing wouldn't do it while a forked child has the draft open.
  const Descriptor file(open_draft(draft, path));
  try {
    if (::ftruncate(file, 0) != 0) fail_from_errno("write", path);
    if (permissions) ::fchmod(file, *permissions);
    write_pieces(file, pieces, path);
    if (::fsync(file) != 0 || ::rename(draft.c_str(), target.c_str()) != 0) fail_from_errno("write", path);
  } catch (...) {
    ::unlink(draft.c_str());
    ::flock(file, LOCK_UN);
    throw;
  }
  ::flock(file, LOCK_UN);
  ::fsync(Descriptor(::open(target.parent_path().c_str(), O_RDONLY | O_CLOEXEC)));  // Makes the rename last.
}

}  // namespace

void fail_from_errno(const char* verb, const std::string& path) {
  const std::string reason = std::generic_category().message(errno);
  fail("cannot ", verb, " ", path, ": ", reason);
}

bool is_writable(const std::string& path) { return ::access(path.c_str(), W_OK) == 0; }

void write_file(const std::string& path, Pieces pieces) {
  struct stat old{};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) fail_from_errno("write", path);  // such as a loop of links
  const fs::path target = follow_links(path);
  if (!exists) return replace_file(target, std::nullopt, pieces, path);
  if (!S_ISREG(old.st_mode) || names_a_descriptor(target)) return write_to_stream(target, pieces, path);
  if (::access(path.c_str(), W_OK) != 0) fail_from_errno("write", path);
  replace_file(target, old.st_mode & 0777U, pieces, path);
}

}  // namespace gradus::os
