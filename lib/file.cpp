#include <gradus/lib/file.hpp>

#include <gradus/lib/core/error.hpp>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>

namespace gradus {
namespace {

[[noreturn]] void fail_from_errno(const char* verb, const std::string& path) {
  const std::string reason = std::generic_category().message(errno);
  fail("cannot ", verb, " ", path, ": ", reason);
}

void write_pieces(int file, std::span<const std::string_view> pieces, const std::string& path) {
  for (std::string_view rest : pieces) {
    while (!rest.empty()) {
      const ssize_t written = ::write(file, rest.data(), rest.size());
      if (written < 0 && errno != EINTR) fail_from_errno("write", path);
      rest.remove_prefix(std::max<ssize_t>(written, 0));
    }
  }
}

// All writers of a file take turns at one draft, so a killed writer's leftover goes with the next save.
int open_draft(const std::string& draft, const std::string& path) {
  while (true) {
    const int file = ::open(draft.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (file < 0) fail_from_errno("write", path);
    while (::flock(file, LOCK_EX) != 0 && errno == EINTR) {
    }
    struct stat opened{}, named{};
    if (::fstat(file, &opened) == 0 && ::stat(draft.c_str(), &named) == 0 && opened.st_ino == named.st_ino) {
      return file;
    }
    ::close(file);  // The writer that we waited for has renamed it.
  }
}

}  // namespace

void write_file(const std::string& path, std::string_view bytes) { write_file(path, std::span(&bytes, 1)); }

void write_file(const std::string& path, std::span<const std::string_view> pieces) {
  struct stat old{};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  if (exists && (!S_ISREG(old.st_mode) || path == "/dev/stdout")) {
    const Descriptor device(::open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    if (device < 0) fail_from_errno("write", path);
    write_pieces(device, pieces, path);
    return;
  }
  if (exists && ::access(path.c_str(), W_OK) != 0) fail_from_errno("write", path);

  std::error_code error;
  const std::filesystem::path target =
      exists ? std::filesystem::canonical(path, error) : std::filesystem::absolute(path, error);
  if (error) fail("cannot write ", path, ": ", error.message());
  const std::string draft = target.parent_path() / join(".", target.filename().string(), ".partial");

  const Descriptor file(open_draft(draft, path));
  try {
    if (::ftruncate(file, 0) != 0) fail_from_errno("write", path);
    if (exists) ::fchmod(file, old.st_mode & 0777U);
    write_pieces(file, pieces, path);
    if (::fsync(file) != 0 || ::rename(draft.c_str(), target.c_str()) != 0) fail_from_errno("write", path);
  } catch (...) {
    ::unlink(draft.c_str());
    throw;
  }
  ::fsync(Descriptor(::open(target.parent_path().c_str(), O_RDONLY | O_CLOEXEC)));  // Makes the rename last.
}

std::string read_file(const std::string& path) {
  std::string bytes;
  InputStream(path).append_to(bytes, INT64_MAX);
  return bytes;
}

InputStream::InputStream(std::string path)
    : path_(std::move(path)), file_(gzopen(path_.c_str(), "rbe"), gzclose) {
  struct stat status{};
  if (!file_ || ::stat(path_.c_str(), &status) != 0) fail_from_errno("read", path_);
  step_ = std::max<std::int64_t>(status.st_size + 1, 4096);
}

std::int64_t InputStream::append_to(std::string& bytes, std::int64_t count) {
  std::int64_t total = 0;
  while (total < count) {
    const std::int64_t start = std::ssize(bytes),
                       wanted = std::min({count - total, step_, std::int64_t{1} << 30});
    try {
      bytes.resize(start + wanted);
    } catch (const std::bad_alloc&) {
      fail("cannot read ", path_, ": out of memory after ", start, " bytes");
    }
    const int got = gzread(file_.get(), &bytes[start], static_cast<unsigned>(wanted));
    int status = Z_OK;
    const char* message = gzerror(file_.get(), &status);  // It starts with the path.
    if (status != Z_OK) fail("cannot read ", message);
    bytes.resize(start + got);
    total += got;
    if (got < wanted) break;
    step_ = std::max(step_, total);
  }
  return total;
}

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

InputFile::InputFile(std::string path)
    : path_(std::move(path)), file_(::open(path_.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
  struct stat status{};
  if (file_ < 0 || ::fstat(file_, &status) != 0) fail_from_errno("read", path_);
  if (!S_ISREG(status.st_mode)) fail("cannot read ", path_, ": it is not a regular file");
  size_ = status.st_size;
}

void InputFile::read(std::int64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t got = ::pread(file_, bytes.data(), bytes.size(), offset);
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) fail_from_errno("read", path_);
    if (got == 0) fail(path_, " is cut short: it ends at byte ", offset);
    offset += got;
    bytes = bytes.subspan(got);
  }
}

std::string InputFile::read(std::int64_t offset, std::int64_t count) const {
  if (count > size_ - offset) fail(path_, " is cut short: it has ", size_, " bytes of ", offset + count);
  std::string bytes(count, '\0');
  read(offset, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

}  // namespace gradus
