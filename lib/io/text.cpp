// Users' text: UTF-8, quoting for messages, and the matching of names.
#include <gradus/lib/io/text.hpp>

#include <gradus/lib/runtime/cached.hpp>

#include <iconv.h>

#include <algorithm>
#include <locale>
#include <memory>

namespace gradus {
namespace {

iconv_t open_utf8_decoder() {
  iconv_t converter = iconv_open("UTF-32LE", "UTF-8");
  if (reinterpret_cast<std::intptr_t>(converter) == -1) fail("the C library can't convert UTF-8 to UTF-32");
  return converter;
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\u00a0"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::string in_quotes(std::string_view text) {
  constexpr std::size_t longest = 100;
  std::string shown(text.substr(0, decode_utf8(text.substr(0, longest)).bytes));
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  return join('\'', shown, shown.size() < text.size() ? "...'" : "'");
}

std::string in_quotes(std::span<const std::string> texts) {
  const std::size_t shown = std::min<std::size_t>(texts.size(), 20);
  std::string list;
  for (std::size_t i = 0; i < shown; ++i) list += join(i > 0 ? ", " : "", in_quotes(texts[i]));
  return shown < texts.size() ? join(list, " and ", texts.size() - shown, " more") : list;
}

Decoded decode_utf8(std::string_view text) {
  std::wstring characters(text.size(), L'\0');
  char* in = const_cast<char*>(text.data());
  char* out = reinterpret_cast<char*>(characters.data());
  std::size_t unread = text.size(), room = characters.size() * sizeof(wchar_t);
  static_assert(sizeof(wchar_t) == 4);
  thread_local const std::unique_ptr<void, int (*)(iconv_t)> converter(open_utf8_decoder(), iconv_close);
  iconv(converter.get(), &in, &unread, &out, &room);
  characters.resize(characters.size() - room / sizeof(wchar_t));
  return {std::move(characters), text.size() - unread};
}

std::wstring folded(std::string_view name) {
  const std::locale& unicode = *cached([] { return new std::locale("C.UTF-8"); });
  std::wstring key = decode_utf8(name).characters;
  std::erase_if(
      key, [&](wchar_t c) { return std::isspace(c, unicode) || c == L'\u00a0' || c == L'_' || c == L'-'; });
  for (wchar_t& c : key) c = std::tolower(c, unicode);
  return key;
}

}  // namespace gradus
