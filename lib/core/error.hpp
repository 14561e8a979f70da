// The one exception type, and building its messages.
#pragma once

#include <concepts>
#include <stdexcept>
#include <string>
#include <string_view>

namespace gradus {

/// Everything that gradus refuses is reported as an Error whose text names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The shortest text that reads back as the same number, in any locale.
std::string to_string(double value);

/// Joins strings, characters, numbers and whatever has a to_string(), such as a Shape or a DType.
template <class... Parts>
std::string join(const Parts&... parts) {
  std::string text;
  const auto append = [&text]<class Part>(const Part& part) {
    if constexpr (std::convertible_to<Part, std::string_view> || std::same_as<Part, char>) {
      text += part;
    } else if constexpr (std::integral<Part>) {
      text += std::to_string(part);
    } else {
      text += to_string(part);
    }
  };
  (append(parts), ...);
  return text;
}

/// Throws an Error. The text is built only here, so a check that passes costs one branch.
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  throw Error(join(parts...));
}

}  // namespace gradus
