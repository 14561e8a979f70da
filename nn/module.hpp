// Module, a tree of named layers and tensors, and the Visitor through which it lists them.
#pragma once

#include <gradus/autograd/parameters.hpp>
#include <gradus/nn/inspection.hpp>

#include <cstring>
#include <iosfwd>
#include <string>
#include <string_view>
#include <typeinfo>
#include <vector>

namespace gradus::nn {

namespace detail {

enum class ChosenMode : std::uint8_t { none, train, eval };

/// What the library keeps about each module.
struct ModuleState {
  bool training = true;
  ChosenMode chosen = ChosenMode::none;  ///< By a train() or eval() on this very module.
  bool omits_parameters = false;         ///< An Inspection saw it use one that members() doesn't list.
  /// After a move, the class that the contents were made as; `void` in the module that they left.
  const std::type_info* origin = nullptr;
};
inline ModuleState& state_of(const Module& module);

/// Without namespaces and template arguments.
std::string class_name(const std::type_info& type);
/// An Error if the module was moved from. `path` says where it is in a model.
void check_not_moved(const Module& module, std::string_view path = {});
[[noreturn]] void fail_hidden_forward(const Module& module);

/// An Error for a class that derives from a layer and has a forward() that the layer's call would not reach.
template <class M>
void check_forward_runs([[maybe_unused]] const M& module) {
  if constexpr (requires {
                  requires !std::same_as<typename M::LayerType, M> &&
                               std::derived_from<M, typename M::LayerType>;
                  requires std::is_member_function_pointer_v<decltype(&M::forward)>;
                }) {
    using Forward = decltype(&M::forward);
    using Base = typename M::LayerType;
    // The two have the same bytes if the function is inherited, or overrides a virtual one and so shares
    // its slot. For virtual functions == is unspecified.
    if constexpr (requires { static_cast<Forward>(&Base::forward); }) {
      const Forward own = &M::forward, called = static_cast<Forward>(&Base::forward);
      if (std::memcmp(&own, &called, sizeof(Forward)) == 0) return;
    }
    fail_hidden_forward(module);
  }
}

}  // namespace detail

/// A tensor that is trained: `Tensor gain = nn::parameter(ones({64}));`. It stays a parameter when frozen.
Tensor parameter(const Tensor& values);
/// A tensor that is saved, loaded and converted with its module, but never trained.
Tensor buffer(const Tensor& values);

/// What a module shows its members to. Undefined tensors and empty holders are passed over.
class Visitor {
 public:
  virtual ~Visitor() = default;

  template <std::derived_from<Module> M>
  void operator()(std::string_view name, M& module) {
    detail::check_forward_runs(module);
    on_module(name, module);
  }
  void operator()(std::string_view name, const Tensor& tensor, Role role = Role::other) {
    if (tensor.defined()) on_tensor(name, tensor, role);
  }
  /// An optional or a pointer.
  template <class Holder>
    requires requires(Holder& holder, Module* module) { module = &*holder; }
  void operator()(std::string_view name, Holder& holder) {
    if (holder) (*this)(name, *holder);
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
  [[nodiscard]] bool is_training() const {
    if (detail::inspection != nullptr) [[unlikely]]
      detail::inspection->on_mode_read(*this);
    return state_.training;
  }

  /// Freezes or thaws every parameter. Freezing drops the gradients, so that no optimizer applies them.
  void requires_grad_(bool required = true) const;
  void zero_grad() const;
  /// Converts the real parameters and buffers. Each stays the same tensor, so optimizers stay valid.
  void to(DType dtype) const;

 protected:
  // Not public, so that `net[0] = nn::Linear(3, 4)` is refused and not sliced; use net.at<nn::Linear>(0).
  Module(Module&& other) noexcept { *this = std::move(other); }
  Module& operator=(Module&& other) noexcept;

  /// Layer makes it call forward().
  virtual Tensor call(const Tensor& x);

 private:
  friend class detail::Inspection;
  friend detail::ModuleState& detail::state_of(const Module& module);

  /// The bytes in which its C++ members lie, as far as they are known.
  [[nodiscard]] virtual std::size_t object_size() const { return sizeof(Module); }

  mutable detail::ModuleState state_;
};

inline detail::ModuleState& detail::state_of(const Module& module) { return module.state_; }

/// to = tau * from + (1 - tau) * to, for the parameters and buffers of two models of the same structure.
/// Counters are copied. If the models differ, nothing is changed.
void copy_state(Module& to, const Module& from, double tau = 1);

/// The tree of modules, one a line, with their settings and parameter counts.
std::string summary(const Module& module);
std::ostream& operator<<(std::ostream& out, const Module& module);

}  // namespace gradus::nn
