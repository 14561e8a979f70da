// Where a program's results go.

#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <utility>

namespace gradus::apps {

/// Writes to standard output at once. Unlike fmt::print it doesn't throw if nobody listens any more, so the
/// work goes on; a failure is reported when the program ends.
void write_out(std::string_view text);

template <class... Args>
void say(fmt::format_string<Args...> format, Args&&... args) {
  write_out(fmt::format(format, std::forward<Args>(args)...));
}

/// Makes a folder and those above it, unless they exist.
void make_folder(const std::string& path);

/// Replaces a file in one step, making its folder if need be.
void save_text(std::string_view text, const std::string& path);

}  // namespace gradus::apps
