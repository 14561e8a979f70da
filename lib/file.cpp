// Reads and writes files and pipes, with errors that name the path.
#include <gradus/lib/file.hpp>

#include <zlib.h>

#include <algorithm>

namespace gradus {

void write_file(const std::string& path, std::string_view bytes) { write_file(path, std::span(&bytes, 1)); }

void write_file(const std::string& path, std::span<const std::string_view> pieces) {
  os::write_file(path, pieces);
}

std::string read_file(const std::string& path) {
  std::string bytes;
  InputStream(path).append_to(bytes, INT64_MAX);
  return bytes;
}

InputStream::InputStream(std::string path)
    : path_(std::move(path)), file_(gzopen(path_.c_str(), "rbe"), gzclose) {
  if (!file_) os::fail_from_errno("read", path_);
  constexpr std::int64_t smallest_step = 4096;
  step_ = std::max(os::file_size(path_).value_or(0) + 1, smallest_step);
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

InputFile::InputFile(std::string path) : path_(std::move(path)), file_(os::open_to_read(path_)) {
  const std::optional<std::int64_t> size = os::file_size(file_);
  if (!size) fail("cannot read ", path_, ": it is not a regular file");
  size_ = *size;
}

void InputFile::read(std::int64_t offset, std::span<std::byte> bytes) const {
  const std::int64_t got = os::read_at(file_, offset, bytes, path_);
  if (got < std::ssize(bytes)) fail(path_, " is cut short: it ends at byte ", offset + got);
}

std::string InputFile::read(std::int64_t offset, std::int64_t count) const {
  if (count > size_ - offset) fail(path_, " is cut short: it has ", size_, " bytes of ", offset + count);
  std::string bytes(count, '\0');
  read(offset, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

}  // namespace gradus
