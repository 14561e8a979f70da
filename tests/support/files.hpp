#pragma once

#include <gradus/data/sets.hpp>
#include <gradus/lib/core/error.hpp>
#include <gradus/lib/file.hpp>

#include <cstdlib>
#include <filesystem>
#include <string>

namespace gradus {

/// A new, empty folder that is removed at the end of the scope.
class TemporaryFolder {
 public:
  TemporaryFolder() : path_(std::filesystem::temp_directory_path() / "gradus-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) fail("cannot make ", path_);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::string& path() const { return path_; }
  /// The path of a file in the folder.
  std::string operator/(std::string_view name) const { return join(path_, '/', name); }
  /// Makes a file and returns its path.
  std::string write(std::string_view name, std::string_view bytes) const {
    write_file(*this / name, bytes);
    return *this / name;
  }

 private:
  std::string path_;
};

/// The path of a file in tests/fixtures.
inline std::string fixture_path(std::string_view name) {
  return join(GRADUS_SOURCE_DIR "/tests/fixtures/", name);
}

/// The path of a downloaded data set, from any working folder. A test that gets none calls GTEST_SKIP().
inline std::optional<std::string> data_set_path(const std::string& name) {
  if (auto path = data::find_data_set(name)) return path;
  const std::string in_tree = GRADUS_SOURCE_DIR "/data/sets/" + name;
  return std::filesystem::exists(in_tree) ? std::optional(in_tree) : std::nullopt;
}

}  // namespace gradus
