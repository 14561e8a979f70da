#pragma once

// The frame of every program: options, --help, and errors reported in one line with a failing status.
//
//   int main(int argc, char** argv) {
//     int epochs = 10;
//     apps::Program program("Fits a line.");
//     program.option("--epochs", epochs, "Passes over the data", {.min = 1});
//     return program.run(argc, argv, [&] { fit(epochs); });
//   }

#include <charconv>
#include <cmath>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <gradus/lib/core/error.hpp>

namespace gradus::apps {

inline constexpr const char* optimizer_help = "NAME or NAME:OPTION=VALUE,...";

struct OptionRules {
  bool required = false;
  std::optional<double> min{}, max{};  ///< For each number given.
  std::vector<std::string> choices{};  ///< If there are any, the value must be one of them.
};

namespace detail {

template <class T>
constexpr bool is_list = false;
template <class T>
constexpr bool is_list<std::vector<T>> = true;
template <class T>
constexpr bool is_optional = false;
template <class T>
constexpr bool is_optional<std::optional<T>> = true;

std::vector<std::string> split_at_commas(const std::vector<std::string>& words);

template <class T>
T parse(const std::vector<std::string>& words, const OptionRules& rules) {
  if constexpr (std::same_as<T, bool>) {
    return words.back() != "false";
  } else if constexpr (std::same_as<T, std::string>) {
    return words.back();
  } else if constexpr (std::same_as<T, std::vector<std::string>>) {
    return words;
  } else if constexpr (is_optional<T>) {
    return parse<typename T::value_type>(words, rules);
  } else if constexpr (is_list<T>) {
    T list;
    for (const auto& word : split_at_commas(words))
      list.push_back(parse<typename T::value_type>({word}, rules));
    return list;
  } else {
    const std::string& word = words.back();
    T number{};
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
    if (error == std::errc::result_out_of_range) fail(word, " is out of range");
    if (error != std::errc() || end != word.data() + word.size() || !std::isfinite(number)) {
      fail("expected a ", std::integral<T> ? "whole " : "", "number",
           std::is_unsigned_v<T> ? " from 0 up" : "", ", got '", word, "'");
    }
    if (rules.min && number < *rules.min) fail("expected at least ", *rules.min, ", got ", word);
    if (rules.max && number > *rules.max) fail("expected at most ", *rules.max, ", got ", word);
    return number;
  }
}

template <class T>
std::string show(const T& value) {
  if constexpr (is_optional<T>) {
    return value ? show(*value) : "";
  } else if constexpr (is_list<T>) {
    const char* separator = std::is_arithmetic_v<typename T::value_type> ? "," : " ";
    std::string text;
    for (const auto& item : value) text += (text.empty() ? "" : separator) + show(item);
    return text;
  } else {
    return join(value);
  }
}

}  // namespace detail

class Program {
 public:
  /// `examples` is printed at the end of --help.
  explicit Program(std::string description, std::string examples = {})
      : description_(std::move(description)), examples_(std::move(examples)) {}

  /// Binds "--name", or a positional "NAME", to a variable whose present value is the default. It may be a
  /// bool (a flag), a number, a string, an optional of those, a vector of numbers (given as 64,64) or a
  /// vector of strings (repeat the option or, in a program with no positional, give it several words).
  template <class T>
  Program& option(const std::string& name, T& value, const std::string& help, const OptionRules& rules = {}) {
    const auto assign = [&value, rules](const auto& words) { value = detail::parse<T>(words, rules); };
    const Arity arity = std::same_as<T, bool>                       ? Arity::none
                        : std::same_as<T, std::vector<std::string>> ? Arity::many
                                                                    : Arity::one;
    options_.push_back({name, help, detail::show(value), rules, arity, assign});
    return *this;
  }

  /// Reads the command line, then calls `body`. Returns main's status: 0, 1 if `body` threw, 2 for bad usage.
  int run(int argc, char** argv, const std::function<void()>& body) const;

 private:
  enum class Arity { none, one, many };
  struct Option {
    std::string name, help, default_text;
    OptionRules rules;
    Arity arity;
    std::function<void(const std::vector<std::string>&)> assign;
  };

  std::string description_, examples_;
  std::vector<Option> options_;
};

}  // namespace gradus::apps
