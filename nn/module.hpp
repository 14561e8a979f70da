#pragma once

#include <gradus/autograd/parameters.hpp>

#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

namespace gradus::nn {

class Module;

/// A tensor that is trained: `Tensor gain = nn::parameter(ones({64}));`. It stays a parameter when frozen.
Tensor parameter(const Tensor& values);
/// A tensor that is saved, loaded and converted with its module, but never trained.
Tensor buffer(const Tensor& values);

/// What a module shows its members to. Undefined tensors and empty holders are passed over.
class Visitor {
 public:
  virtual ~Visitor() = default;

  void operator()(std::string_view name, Module& module) { on_module(name, module); }
  void operator()(std::string_view name, const Tensor& tensor, Role role = Role::other) {
    if (tensor.defined()) on_tensor(name, tensor, role);
  }
  /// An optional or a pointer.
  template <class Holder>
    requires requires(Holder& holder, Module* module) { module = &*holder; }
  void operator()(std::string_view name, Holder& holder) {
    if (holder) on_module(name, *holder);
  }
  /// A vector of any of these, named "name.0", "name.1", ... as in PyTorch's ModuleList and ParameterList.
  template <class Member, std::same_as<Role>... OptionalRole>
  void operator()(std::string_view name, std::vector<Member>& members, OptionalRole... role) {
    for (std::size_t i = 0; i < members.size(); ++i) {
      (*this)(std::string(name) + '.' + std::to_string(i), members[i], role...);
    }
  }

 private:
  virtual void on_module(std::string_view name, Module& module) = 0;
  virtual void on_tensor(std::string_view name, const Tensor& tensor, Role role) = 0;
};

/// A module and its path in a model ("blocks.0.norm1").
struct NamedModule {
  std::string name;
  Module* module;
};

/// A tree of named modules, parameters and buffers. To write one, derive from Layer. Modules move but don't
/// copy, so no two share weights by accident; to tie weights, assign one tensor to another.
class Module {
 public:
  Module() = default;
  Module(const Module&) = delete;  // modules don't copy: pass std::move(layer), or use nn::copy_state
  Module& operator=(const Module&) = delete;
  virtual ~Module() = default;

  /// Calls `visit(name, member)` for each module, parameter and buffer that this one holds.
  virtual void members(Visitor& /*visit*/) {}
  /// For errors and summaries: the class's name, and what to print in brackets after it.
  [[nodiscard]] virtual std::string name() const;
  [[nodiscard]] virtual std::string settings() const { return {}; }

  /// Calls a layer whose type is not known here. It must map one tensor to another.
  Tensor operator()(const Tensor& x) { return call(x); }

  /// With their paths and roles, frozen ones too. One that is tied comes once, under its first name.
  [[nodiscard]] Parameters parameters() const;
  [[nodiscard]] Parameters buffers() const;
  /// The parameters and buffers under all their names. They are detached, and share the model's elements.
  [[nodiscard]] StateDict state_dict() const;
  /// This module, whose name is empty, and all below it.
  [[nodiscard]] std::vector<NamedModule> named_modules();
  /// The count of numbers in parameters().
  [[nodiscard]] int64_t num_parameters() const;

  /// Dropout and BatchNorm ask which mode they are in. Neither mode switches gradients off: NoGrad does.
  void train(bool on = true);
  void eval() { train(false); }
  [[nodiscard]] bool is_training() const { return training_; }

  /// Freezes or thaws every parameter. Freezing drops the gradients, so that no optimizer applies them.
  void requires_grad_(bool required = true) const;
  void zero_grad() const;
  /// Converts the real parameters and buffers. Each stays the same tensor, so optimizers stay valid.
  void to(DType dtype) const;

 protected:
  // Not public, so that `net[0] = nn::Linear(3, 4)` is refused and not sliced; use net.at<nn::Linear>(0).
  Module(Module&&) = default;
  Module& operator=(Module&&) = default;

  virtual Tensor call(const Tensor& x);

 private:
  bool training_ = true;
};

/// to = tau * from + (1 - tau) * to, for the parameters and buffers of two models of the same structure.
/// Counters are copied. If the models differ, nothing is changed.
void copy_state(Module& to, const Module& from, double tau = 1);

/// The tree of modules, one a line, with their settings and parameter counts.
std::string summary(const Module& module);
std::ostream& operator<<(std::ostream& out, const Module& module);

}  // namespace gradus::nn
