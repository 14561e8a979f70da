// Numbers as text, for messages.
#include <gradus/lib/core/error.hpp>

#include <array>
#include <charconv>

namespace gradus {

std::string to_string(double value) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr};
}

}  // namespace gradus
