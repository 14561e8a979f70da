#pragma once

#include <string>
#include <string_view>

namespace gradus::apps {

/// Makes a folder and those above it, unless they exist.
void make_folder(const std::string& path);

/// Replaces a file in one step, making its folder if need be.
void save_text(std::string_view text, const std::string& path);

}  // namespace gradus::apps
