// What every module can do by walking through its members.
#include <gradus/nn/module.hpp>

#include <cxxabi.h>
#include <gradus/nn/walk.hpp>

#include <cstdlib>
#include <deque>
#include <memory>

namespace gradus::nn {
namespace {

constexpr const std::type_info* moved_from = &typeid(void);

/// An Error for a tensor that looks as if it would be trained, and wouldn't.
void check_trainable(const Module& module, std::string_view path, const Tensor& tensor) {
  if (!tensor.is_leaf()) {
    fail(module.name(), ".", path, " is the result of an op, so it would never be trained; ",
         "apply nn::parameter last, as in nn::parameter(0.1 * randn(shape)), ",
         "or, if it is a buffer, update it with .copy_(value.detach())");
  }
  const TensorImpl& impl = tensor.impl();
  if (impl.replaced_parameter && !impl.is_parameter && !impl.is_buffer) {
    fail(module.name(), ".", path, " was assigned a plain tensor, so it would never be trained; ",
         "assign nn::parameter(values), or nn::buffer(values) to keep it fixed");
  }
}

/// The parameters or the buffers, each once.
Parameters distinct_tensors(const Module& module, bool parameters) {
  Parameters found;
  detail::for_each_tensor(module, [&](std::string_view path, const Tensor& tensor, Role role) {
    check_trainable(module, path, tensor);
    if (tensor.impl().is_parameter == parameters) found.emplace_back(tensor, std::string(path), role);
  });
  found = distinct(found);
  for (int64_t i = 0; i < std::ssize(found); ++i) found[i].position = i;
  return found;
}

}  // namespace

Tensor parameter(const Tensor& values) {
  if (!is_real(values.dtype())) fail("nn::parameter: expected a real tensor, got ", values.dtype());
  return values.detach().contiguous().requires_grad_();
}

Tensor buffer(const Tensor& values) {
  Tensor made = values.detach().contiguous();
  made.impl().is_buffer = true;
  return made;
}

std::string detail::class_name(const std::type_info& type) {
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  // The last name outside all brackets: "Block" in "(anonymous namespace)::Block<gradus::nn::ReLU>".
  std::string text;
  int depth = 0;
  for (const char c : std::string_view(demangled ? demangled.get() : "Module")) {
    if (c == '<') ++depth;
    if (depth == 0) text += c;
    if (c == '>') --depth;
  }
  return text.substr(text.rfind(':') + 1);
}

void detail::check_not_moved(const Module& module, std::string_view path) {
  if (state_of(module).origin != moved_from) return;
  fail(module.name(), path.empty() ? "" : join(" \"", path, '"'),
       " was moved from; use it where it is now, as in net[0] or net.at<Type>(0)");
}

void detail::fail_hidden_forward(const Module& module) {
  const std::string name = class_name(typeid(module));
  fail(name, "::forward would never run, because the layer that ", name, " derives from calls its own; ",
       "override a virtual forward() with the same signature, or derive from nn::Layer<", name,
       "> and hold that layer as a member");
}

Module& Module::operator=(Module&& other) noexcept {
  detail::ModuleState taken = other.state_;
  if (taken.origin == nullptr) taken.origin = &typeid(other);
  other.state_.origin = moved_from;
  state_ = taken;
  return *this;
}

std::string Module::name() const { return detail::class_name(typeid(*this)); }

Tensor Module::call(const Tensor& /*x*/) {
  fail(name(), " has no forward() from one tensor to another, or does not derive from nn::Layer<", name(),
       ">");
}

Parameters Module::parameters() const { return distinct_tensors(*this, true); }

Parameters Module::buffers() const { return distinct_tensors(*this, false); }

StateDict Module::state_dict() const {
  StateDict state;
  detail::for_each_tensor(*this, [&](std::string_view path, const Tensor& tensor, Role) {
    if (!state.emplace(path, tensor.detach()).second) fail(name(), ": two members are named \"", path, '"');
  });
  return state;
}

std::vector<NamedModule> Module::named_modules() {
  std::vector<NamedModule> found;
  detail::for_each_module(
      *this, [&](std::string_view path, Module& module) { found.push_back({std::string(path), &module}); });
  return found;
}

int64_t Module::num_parameters() const {
  int64_t count = 0;
  for (const Parameter& p : parameters()) count += p.numel();
  return count;
}

void Module::requires_grad_(bool required) const {
  if (!required) zero_grad();
  for (const Parameter& p : parameters()) p.requires_grad_(required);
}

void Module::zero_grad() const {
  detail::for_each_tensor(*this, [](std::string_view, const Tensor& tensor, Role) {
    if (tensor.impl().is_parameter) tensor.set_grad({});
  });
}

void Module::to(DType dtype) const {
  if (!is_real(dtype)) fail(name(), ".to: expected f32 or f64, got ", dtype);
  detail::for_each_tensor(*this, [dtype](std::string_view, const Tensor& tensor, Role) {
    if (is_real(tensor.dtype()) && tensor.dtype() != dtype) tensor.set_data(tensor.detach().to(dtype));
  });
}

void copy_state(Module& to, const Module& from, double tau) {
  if (!(tau >= 0 && tau <= 1)) fail("copy_state: expected tau in [0, 1], got ", tau);
  const StateDict targets = to.state_dict(), sources = from.state_dict();
  for (const auto& [name, source] : sources) {
    if (!targets.contains(name)) fail("copy_state: only the source has ", name);
  }
  for (const auto& [name, target] : targets) {
    if (!sources.contains(name)) fail("copy_state: only the target has ", name);
    if (const Shape& shape = sources.at(name).shape(); shape != target.shape()) {
      fail("copy_state: ", name, " has shape ", shape, " in the source and ", target.shape(),
           " in the target");
    }
  }

  // Tied weights and views overlap, so each blend is computed before any is written. The first name wins.
  std::deque<std::pair<Tensor, Tensor>> copies;
  for (const auto& [name, target] : targets) {
    const Tensor& source = sources.at(name);
    if (target.array().data() == source.array().data()) continue;
    const bool blends = tau < 1 && is_real(target.dtype());
    copies.emplace_front(target,
                         blends ? target.clone().mul_(1 - tau).add_(source.to(target.dtype()), tau) : source);
  }
  for (const auto& [target, values] : copies) target.copy_(values);
}

}  // namespace gradus::nn
