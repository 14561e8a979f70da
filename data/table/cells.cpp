// Numbers in any notation, and the words for a missing value.
#include <gradus/data/table/cells.hpp>

#include <gradus/lib/io/text.hpp>

#include <algorithm>
#include <charconv>
#include <limits>

namespace gradus::data::detail {
namespace {

using Spellings = std::initializer_list<std::string_view>;

bool take_any(std::string_view& text, Spellings spellings) {
  const auto* found =
      std::ranges::find_if(spellings, [&](std::string_view s) { return text.starts_with(s); });
  if (found != spellings.end()) text.remove_prefix(found->size());
  return found != spellings.end();
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits(text.begin(), std::ranges::find_if_not(text, is_digit));
  text.remove_prefix(digits.size());
  return digits;
}

// Reads what std::from_chars reads, which is "-1234.5e3" in every locale.
std::optional<double> from_c_notation(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (end != text.data() + text.size() || error == std::errc::invalid_argument || value != value) return {};
  if (error == std::errc{}) return value;
  const bool is_tiny =
      text.find('-', 1) != std::string_view::npos || (text.find_first_of("eE") == std::string_view::npos &&
                                                      text.find('.') < text.find_first_of("123456789"));
  return is_tiny ? 0 : std::numeric_limits<double>::infinity();
}

}  // namespace

std::optional<double> parse_number(std::string_view cell, char decimal) {
  if (decimal == '.' || cell.find('.') == std::string_view::npos) {
    if (const auto value = from_c_notation(cell)) return value;
  }
  std::string plain;
  if (take_any(cell, {"-", "\u2212"})) {
    plain += '-';
  } else {
    take_any(cell, {"+"});
  }
  const std::string_view head = take_digits(cell);
  plain += head;
  const bool may_be_grouped = !head.empty() && head.size() <= 3 && head[0] != '0';
  while (may_be_grouped &&
         take_any(cell, {decimal == '.' ? "," : ".", " ", "'", "\u00a0", "\u202f", "\u2019"})) {
    const std::string_view group = take_digits(cell);
    if (group.size() != 3) return {};
    plain += group;
  }
  if (take_any(cell, {{&decimal, 1}})) {
    plain += '.';
  } else if (head.empty() || cell.starts_with('.')) {
    return {};
  }
  return from_c_notation(plain += cell);
}

bool looks_like_number(std::string_view cell) {
  std::string bare;
  for (cell = cell.substr(0, 1000); !cell.empty();) {
    if (take_any(cell, {"$", "\u20ac", "\u00a3", "\u00a5", "%", "(", ")"})) continue;
    bare += cell.front();
    cell.remove_prefix(1);
  }
  return parse_number(trimmed(bare), '.') || parse_number(trimmed(bare), ',');
}

bool is_missing(std::string_view cell, std::span<const std::string> more_words) {
  using namespace std::string_view_literals;
  // Not in every case: Na is sodium, and Nan a name.
  static constexpr std::array words{""sv,    "NA"sv,  "na"sv,   "N/A"sv, "n/a"sv,  "#N/A"sv, "<NA>"sv,
                                    "NaN"sv, "nan"sv, "-nan"sv, "NAN"sv, "NULL"sv, "null"sv, "?"sv};
  return std::ranges::find(words, cell) != words.end() ||
         std::ranges::find(more_words, cell) != more_words.end();
}

void DecimalVote::add(std::string_view cell) {
  if (!has_decimal_mark(cell)) return;
  const bool with_point = parse_number(cell, '.').has_value(),
             with_comma = parse_number(cell, ',').has_value();
  if (with_point != with_comma) ++(with_point ? points_ : commas_);
  if (with_point && with_comma && cell.find('.') != std::string_view::npos) ++likely_points_;
}

std::optional<char> DecimalVote::result(char separator) const {
  if (points_ + commas_ > 0) return points_ >= commas_ ? '.' : ',';
  // 1.234 can be a thousand where semicolons separate the cells.
  if (likely_points_ > 0 && separator != ';') return '.';
  return {};
}

}  // namespace gradus::data::detail
