// An optimizer's options by name: their ranges, and their form as text.
#pragma once

#include <gradus/lib/runtime/pool.hpp>

#include <concepts>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <variant>

namespace gradus::optim {

/// The values that an option may take. NaN and the infinities are never among them.
struct Range {
  double low = std::numeric_limits<double>::lowest(), high = std::numeric_limits<double>::max();
  bool excludes_low = false, excludes_high = false;

  /// An Error that names `owner` and `option`, unless `value` is in the range.
  void check(std::string_view owner, std::string_view option, double value) const;
};

inline constexpr Range non_negative{.low = 0};
inline constexpr Range positive{.low = 0, .excludes_low = true};
inline constexpr Range fraction{.low = 0, .high = 1, .excludes_high = true};  ///< [0, 1), as for a beta.
inline constexpr Range unit_interval{.low = 0, .high = 1};

/// One named field of an options struct, read and written as a number.
struct Option {
  const char* name;
  std::variant<double*, std::int64_t*, bool*> field;
  Range range;

  [[nodiscard]] bool is_flag() const { return std::holds_alternative<bool*>(field); }
  [[nodiscard]] double get() const;
  void write(double value) const;
  /// The same, but an Error if the field can't take `value`.
  void set(std::string_view owner, double value) const;
  /// "0.001", "20" or "true".
  [[nodiscard]] std::string text() const;
  [[nodiscard]] double parse(std::string_view owner, std::string_view text) const;
};

/// An options struct shows its fields to a Visitor in `members`, to have them checked, saved and set by name.
class Visitor {
 public:
  template <class T>
    requires std::same_as<T, double> || std::same_as<T, std::int64_t> || std::same_as<T, bool>
  void operator()(const char* name, T& field, Range range = {}) {
    options.push_back({name, &field, range});
  }

  /// The option of that name; an Error lists the names that there are.
  [[nodiscard]] const Option& find(std::string_view owner, std::string_view name) const;

  pool::Vector<Option> options;
};

struct Assignment {
  std::string_view name, value;
};

/// Takes "lr=0.1, nesterov=true" apart, into views of `text`.
std::vector<Assignment> split_assignments(std::string_view owner, std::string_view text);

}  // namespace gradus::optim
