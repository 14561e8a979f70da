// Formats and escapes text.

#include <gradus/apps/support/text.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace gradus::apps {

std::string rounded(double value, int digits) {
  if (std::isnan(value)) return "nan";
  if (std::abs(value) >= std::pow(10, digits) - 0.5 && std::abs(value) < 1e9)
    return fmt::format("{:.0f}", value);
  return fmt::format("{:.{}g}", value, digits);
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string listed(std::span<const std::string> texts) {
  constexpr std::size_t most = 20;
  const std::string list =
      printable(fmt::format("'{}'", fmt::join(texts.first(std::min(texts.size(), most)), "', '")));
  return texts.size() > most ? fmt::format("{} and {} more", list, texts.size() - most) : list;
}

std::string escape_markup(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text)) {
    switch (c) {
      case '&': escaped += "&amp;"; break;
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '"': escaped += "&quot;"; break;
      default: escaped += c;
    }
  }
  return escaped;
}

std::string printable(std::string_view text) {
  std::string result(text);
  std::ranges::replace_if(result, [](unsigned char c) { return c < ' ' || c == 127; }, ' ');
  return result;
}

std::size_t display_width(std::string_view text) {
  // fmt pads by display width, and no character is wider than its bytes are many.
  return 2 * text.size() - fmt::formatted_size("{:{}}", text, text.size());
}

}  // namespace gradus::apps
