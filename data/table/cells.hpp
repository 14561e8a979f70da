// What the text of one cell means.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace gradus::data::detail {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool has_decimal_mark(std::string_view cell) {
  return cell.find_first_of(".,") != std::string_view::npos;
}

/// Reads digits with an optional minus, decimal mark and short exponent, and returns where they end, or null
/// if only parse_number() can tell. Something that is no part of a number must follow them.
inline const char* read_plain_number(const char* text, char decimal, double& value) {
  static constexpr std::array powers{1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                     1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
  const bool negative = *text == '-';
  text += negative ? 1 : 0;
  std::uint64_t digits = 0;
  const auto read_digits = [&] {
    const char* const first = text;
    for (; is_digit(*text); ++text) digits = digits * 10 + (*text - '0');
    return text - first;
  };
  std::int64_t count = read_digits(), exponent = 0;
  if (*text == decimal) {
    ++text;
    exponent = -read_digits();
    count -= exponent;
  }
  if (*text == 'e' && (text[1] == '-' || text[1] == '+') && is_digit(text[2]) && is_digit(text[3])) {
    const int size = (text[2] - '0') * 10 + (text[3] - '0');
    exponent += text[1] == '-' ? -size : size;
    text += 4;
  }
  // Both factors are then exact as doubles, so the one operation on them rounds correctly.
  if (count == 0 || count > 15 || exponent < -22 || exponent > 22) return nullptr;
  const auto mantissa = static_cast<double>(static_cast<std::int64_t>(digits));
  value = (exponent < 0 ? mantissa / powers[-exponent] : mantissa * powers[exponent]) * (negative ? -1 : 1);
  return text;
}

/// The entire cell as a number, whose thousands may be grouped. One too large for a double is infinite.
std::optional<double> parse_number(std::string_view cell, char decimal);

/// Whether someone meant a number, with either decimal mark and perhaps with a currency or per cent sign.
bool looks_like_number(std::string_view cell);

bool is_missing(std::string_view cell, std::span<const std::string> more_words);

/// Works out the decimal mark from the cells that it is shown.
class DecimalVote {
 public:
  void add(std::string_view cell);
  /// Nothing if no cell tells, as 5 doesn't, nor 1,234.
  [[nodiscard]] std::optional<char> result(char separator) const;

 private:
  std::int64_t points_ = 0, commas_ = 0, likely_points_ = 0;
};

}  // namespace gradus::data::detail
