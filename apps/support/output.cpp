// Writes to standard output and to files.

#include <gradus/apps/support/output.hpp>

#include <cstdio>
#include <filesystem>

#include <gradus/lib/core/error.hpp>
#include <gradus/lib/file.hpp>

namespace gradus::apps {

void write_out(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

void make_folder(const std::string& path) {
  std::error_code error;
  if (!path.empty()) std::filesystem::create_directories(path, error);
  if (error) fail(path, ": could not make the folder: ", error.message());
}

void save_text(std::string_view text, const std::string& path) {
  make_folder(std::filesystem::path(path).parent_path());
  write_file(path, text);
}

}  // namespace gradus::apps
