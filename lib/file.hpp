// Reads and writes files and pipes, with errors that name the path.
#pragma once

#include <gradus/lib/core/error.hpp>
#include <gradus/lib/runtime/system.hpp>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

struct gzFile_s;

namespace gradus {

/// Replaces `path` in one step: after a kill, a power cut or a full disk it holds either all of its old bytes
/// or all of the new ones. A link is followed. A device, a pipe or an open descriptor (/dev/stderr,
/// /dev/fd/3) is written to instead, after what the program has printed so far.
void write_file(const std::string& path, std::string_view bytes);
using os::write_file;  // The same for several pieces, end to end.

/// All that a file or a pipe holds, unpacked if it is gzipped.
std::string read_file(const std::string& path);

/// Calls `step`, and puts the path before the text of an Error that it throws.
template <class Step>
auto with_path(const std::string& path, const Step& step) {
  try {
    return step();
  } catch (const Error& error) {
    fail(path, ": ", error.what());
  }
}

/// Reads a file or a pipe from start to end, and unpacks it if it is gzipped.
class InputStream {
 public:
  explicit InputStream(std::string path);

  /// Appends `count` bytes, or all that are left if those are fewer, and returns how many. Memory is taken as
  /// the bytes arrive, so `count` may be a number that the file itself claims.
  std::int64_t append_to(std::string& bytes, std::int64_t count);

 private:
  std::string path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::int64_t step_ = 0;  // The most memory that is taken ahead of the bytes.
};

}  // namespace gradus
