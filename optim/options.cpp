// An optimizer's options by name: their ranges, and their form as text.
#include <gradus/optim/options.hpp>

#include <gradus/lib/core/dtype.hpp>
#include <gradus/lib/io/text.hpp>

#include <charconv>
#include <cmath>

namespace gradus::optim {
namespace {

std::string describe(const Range& range) {
  if (range.high < Range().high) {
    return join("in ", range.excludes_low ? '(' : '[', range.low, ", ", range.high,
                range.excludes_high ? ')' : ']');
  }
  return join(range.excludes_low ? "greater than " : "at least ", range.low);
}

}  // namespace

void Range::check(std::string_view owner, std::string_view option, double value) const {
  if (!std::isfinite(value)) fail(owner, ": ", option, " must be finite, got ", value);
  if (value < low || value > high || (excludes_low && value == low) || (excludes_high && value == high)) {
    fail(owner, ": ", option, " must be ", describe(*this), ", got ", value);
  }
}

double Option::get() const {
  return std::visit([](const auto* target) { return static_cast<double>(*target); }, field);
}

void Option::write(double value) const {
  std::visit([value]<class T>(T* target) { *target = Scalar::convert<T>(value); }, field);
}

void Option::set(std::string_view owner, double value) const {
  range.check(owner, name, value);
  if (std::holds_alternative<std::int64_t*>(field) &&
      (value != std::trunc(value) || std::abs(value) > 0x1p53)) {
    fail(owner, ": ", name, " must be a whole number of at most 2^53, got ", value);
  }
  if (is_flag() && value != 0 && value != 1) fail(owner, ": ", name, " must be true or false, got ", value);
  write(value);
}

std::string Option::text() const {
  if (is_flag()) return get() == 1 ? "true" : "false";
  return to_string(get());
}

double Option::parse(std::string_view owner, std::string_view text) const {
  if (is_flag() && (text == "true" || text == "True")) return 1;
  if (is_flag() && (text == "false" || text == "False")) return 0;
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) {
    fail(owner, ": ", name, " must be ", is_flag() ? "true or false" : "a number", ", got '", text, "'");
  }
  return value;
}

const Option& Visitor::find(std::string_view owner, std::string_view name) const {
  for (const Option& option : options) {
    if (option.name == name) return option;
  }
  const std::string names = all_names(options, [](const auto& known) { return known.name; });
  fail(owner, ": there is no option '", name, "'; the options are ", names);
}

std::vector<Assignment> split_assignments(std::string_view owner, std::string_view text) {
  std::vector<Assignment> assignments;
  if (trimmed(text).empty()) return assignments;
  for (std::size_t start = 0; start <= text.size();) {
    const std::string_view item = text.substr(start, text.find(',', start) - start);
    start += item.size() + 1;
    const std::size_t equals = item.find('=');
    if (equals == std::string_view::npos) {
      fail(owner, ": expected option=value, as in lr=0.01, got '", item, "'");
    }
    assignments.push_back({trimmed(item.substr(0, equals)), trimmed(item.substr(equals + 1))});
  }
  return assignments;
}

}  // namespace gradus::optim
