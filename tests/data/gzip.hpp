#pragma once

#include <zlib.h>

#include <gradus/tests/support/files.hpp>

namespace gradus::test {

inline std::string write_gzipped(const std::string& path, std::string_view bytes) {
  gzFile file = gzopen(path.c_str(), "wb");
  gzfwrite(bytes.data(), 1, bytes.size(), file);
  gzclose(file);
  return path;
}

}  // namespace gradus::test
