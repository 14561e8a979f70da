// Users' text: UTF-8, quoting for messages, and the matching of names.
#pragma once

#include <gradus/lib/core/error.hpp>

#include <cstdint>
#include <span>

namespace gradus {

inline constexpr std::string_view byte_order_mark = "\ufeff";

/// Without the spaces, no-break spaces and tabs at both ends.
std::string_view trimmed(std::string_view text);

/// A user's text as a message shows it: in quotes, shortened, and with no control characters.
std::string in_quotes(std::string_view text);
/// The same for a list: "'a', 'b' and 7 more".
std::string in_quotes(std::span<const std::string> texts);

/// "a, b, c": the name of each item, however many there are.
template <class Items, class NameOf>
std::string all_names(const Items& items, const NameOf& name_of) {
  std::string names;
  for (const auto& item : items) names += join(names.empty() ? "" : ", ", name_of(item));
  return names;
}

/// "1 row", "2 rows"
inline std::string counted(std::int64_t count, std::string_view noun) {
  return join(count, ' ', noun, count == 1 ? "" : "s");
}

/// The characters of UTF-8 text, as far as it is valid, and the bytes that they took.
struct Decoded {
  std::wstring characters;
  std::size_t bytes = 0;
};
Decoded decode_utf8(std::string_view text);

/// What is left of a name when case, spaces, `_` and `-` don't count.
std::wstring folded(std::string_view name);

}  // namespace gradus
