// Reads and writes files and pipes, with errors that name the path.
#include <gradus/lib/file.hpp>

#include <zlib.h>

#include <algorithm>
#include <filesystem>

namespace gradus {

void write_file(const std::string& path, std::string_view bytes) { write_file(path, std::span(&bytes, 1)); }

std::string read_file(const std::string& path) {
  std::string bytes;
  InputStream(path).append_to(bytes, INT64_MAX);
  return bytes;
}

InputStream::InputStream(std::string path)
    : path_(std::move(path)), file_(gzopen(path_.c_str(), "rbe"), gzclose) {
  if (!file_) os::fail_from_errno("read", path_);
  constexpr std::int64_t smallest_step = 4096;
  std::error_code no_size;  // Then it counts as -1, as for a pipe.
  step_ = std::max(static_cast<std::int64_t>(std::filesystem::file_size(path_, no_size)) + 1, smallest_step);
}

std::int64_t InputStream::append_to(std::string& bytes, std::int64_t count) {
  std::int64_t total = 0;
  constexpr std::int64_t largest_step = 1 << 30;  // gzread counts in int.
  while (total < count) {
    const std::int64_t start = std::ssize(bytes), wanted = std::min({count - total, step_, largest_step});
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

}  // namespace gradus
