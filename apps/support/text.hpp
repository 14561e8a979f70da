// Numbers and users' text, made fit to show.

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace gradus::apps {

/// `value` to so many significant digits, for people to read: 0.4834, 15000, 1.2e-07.
std::string rounded(double value, int digits = 4);

/// "1 row", "2 rows"
std::string counted(std::int64_t count, std::string_view noun);

/// A user's texts in a message: "'a', 'b' and 7 more".
std::string listed(std::span<const std::string> texts);

/// `text` as the content or an attribute of an HTML or SVG element.
std::string escape_markup(std::string_view text);

/// `text` with a space for each control character, so that it can't break a line or command a terminal.
std::string printable(std::string_view text);

/// The columns that UTF-8 text takes on a terminal.
std::size_t display_width(std::string_view text);

}  // namespace gradus::apps
