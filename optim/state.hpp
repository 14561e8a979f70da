// What an optimizer remembers about each parameter, and reading it back from a StateDict.
#pragma once

#include <gradus/autograd/parameters.hpp>

#include <optional>

namespace gradus::optim {

/// Describes one thing that an optimizer remembers about a parameter. The name must be a string literal.
struct Field {
  /// A tensor of the parameter's shape and type.
  Field(const char* label, double start = 0) : Field(label, start, std::nullopt, false) {}
  /// A tensor of another shape, which starts as zeros.
  static Field shaped(const char* label, const Shape& shape) { return {label, 0, shape, false}; }
  /// A plain double.
  static Field number(const char* label, double start = 0) { return {label, start, std::nullopt, true}; }

  const char* name;
  double initial;
  std::optional<Shape> shape;
  bool is_number;

 private:
  Field(const char* label, double start, const std::optional<Shape>& own_shape, bool plain)
      : name(label), initial(start), shape(own_shape), is_number(plain) {}
};

/// All that an optimizer remembers about a parameter: `{"exp_avg", "exp_avg_sq"}`.
using Layout = pool::Vector<Field>;

class StateReader;

/// The values of a Layout.
class State {
 public:
  /// The updates that this parameter has had, the current one included.
  int64_t step = 0;

  /// By name; one that the layout lacks is an Error.
  Tensor& operator[](std::string_view name) { return tensors_[find(name, false)]; }
  const Tensor& operator[](std::string_view name) const { return tensors_[find(name, false)]; }
  double& number(std::string_view name) { return numbers_[find(name, true)]; }
  [[nodiscard]] double number(std::string_view name) const { return numbers_[find(name, true)]; }

  /// In the layout's order, for kernels.
  [[nodiscard]] std::span<const Tensor> tensors() const { return tensors_; }
  [[nodiscard]] std::span<double> numbers() { return numbers_; }

  /// Takes on `layout`. What it already holds under the same name and shape is kept, in the parameter's type.
  void conform(Layout layout, const Tensor& parameter);
  /// Takes on `layout`, with the values that `saved` has for it.
  void load(Layout layout, const Tensor& parameter, StateReader& saved, const std::string& prefix);
  /// Adds copies of the values to `saved`, each under `prefix` and its name.
  void save(StateDict& saved, const std::string& prefix) const;

 private:
  [[nodiscard]] std::optional<std::size_t> position(std::string_view name, bool is_number) const;
  [[nodiscard]] std::size_t find(std::string_view name, bool is_number) const;

  Layout layout_;
  pool::Vector<Tensor> tensors_;
  pool::Vector<double> numbers_;
};

/// Reads saved state, and collects whatever is wrong with it into one Error.
class StateReader {
 public:
  StateReader(std::string owner, const StateDict& saved) : owner_(std::move(owner)), unread_(saved) {}

  /// Each of these notes an entry that is missing or misshapen, and then returns an undefined tensor or 0.
  Tensor tensor(const std::string& name, const Shape& shape);
  double number(const std::string& name);
  /// An integer that is not negative.
  int64_t count(const std::string& name);

  [[nodiscard]] StateDict& unread() { return unread_; }
  /// Throws if anything was noted.
  void check() const;
  /// Throws if anything was noted or has not been read.
  void finish();

 private:
  std::string owner_;
  StateDict unread_;
  std::vector<std::string> faults_;
};

/// Rewrites what gradus 0.1 saved for one parameter, under `prefix`, in the terms of today's `layout`.
void upgrade_state(std::string_view algorithm, const Layout& layout, StateDict& saved,
                   const std::string& prefix);

/// A number as a StateDict holds it: f64, so that it comes back with the same bits.
Tensor saved_number(double value);

/// What each is saved under: its name, with its place in the list where that is needed to tell it apart.
std::vector<std::string> saved_names(const Parameters& parameters);

}  // namespace gradus::optim
