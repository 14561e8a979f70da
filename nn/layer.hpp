// Layer, the base that turns a forward() into a call operator.
#pragma once

#include <gradus/autograd/profiler/profiler.hpp>
#include <gradus/nn/module.hpp>

#include <utility>

namespace gradus::nn {
namespace detail {

/// Tells a Profiler that a layer starts, and its path.
void enter_profiled(Profiler& profiler, const Module& layer);

/// Lives for the length of a layer's call, and tells whoever is watching this thread.
class Call {
 public:
  template <class... Arguments>
  explicit Call(const Module& layer, const Arguments&... arguments) : watcher_(inspection) {
    if (watcher_ != nullptr) {
      (watcher_->on_argument(arguments), ...);
      watcher_->on_enter(layer);
    }
    if (profiler_ != nullptr) enter_profiled(*profiler_, layer);
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() {
    if (watcher_ != nullptr) watcher_->on_leave();
    if (profiler_ != nullptr && profiler_ == Profiler::current()) profiler_->leave_layer();
  }

 private:
  Inspection* watcher_;
  Profiler* profiler_ = Profiler::current();
};

/// An Error if a layer with the base Layer<`expected`> was moved from, was sliced, or is not of that class.
void check_class(const Module& layer, const std::type_info& expected, bool derives_from_expected);

/// Throws the Error that is being handled again, with `layer` added to the path in its text.
[[noreturn]] void rethrow_from(const Module& layer, const Error& error);

template <class L, class... Arguments>
using ForwardResult = decltype(std::declval<L&>().forward(std::declval<Arguments>()...));

}  // namespace detail

/// A module that maps one tensor to another, as those in a Sequential do.
template <class M>
concept TensorToTensor = std::derived_from<M, Module> && requires(M& layer, const Tensor& x) {
  { layer.forward(x) } -> std::convertible_to<Tensor>;
};

/// The base of every layer: `struct Block : nn::Layer<Block>`. It gives the call operator, which passes its
/// arguments to Block::forward and puts the layer's path into any Error.
template <class Derived>
class Layer : public Module {
 public:
  using LayerType = Derived;

  template <class... Arguments, class Self = Derived>
  detail::ForwardResult<Self, Arguments...> operator()(Arguments&&... arguments) {
    return run<Self>(*this, std::forward<Arguments>(arguments)...);
  }
  template <class... Arguments, class Self = const Derived>
  detail::ForwardResult<Self, Arguments...> operator()(Arguments&&... arguments) const {
    return run<Self>(*this, std::forward<Arguments>(arguments)...);
  }

 private:
  /// Every call of every layer passes through here.
  template <class Self, class Base, class... Arguments>
  static decltype(auto) run(Base& layer, Arguments&&... arguments) {
    const std::type_info* origin = detail::state_of(layer).origin;
    if ((origin != nullptr ? origin : &typeid(layer)) != &typeid(Derived)) [[unlikely]] {
      detail::check_class(layer, typeid(Derived), dynamic_cast<const Derived*>(&layer) != nullptr);
    }
    try {
      const detail::Call announced(layer, arguments...);
      return static_cast<Self&>(layer).forward(std::forward<Arguments>(arguments)...);
    } catch (const Error& error) {
      detail::rethrow_from(layer, error);
    }
  }

  Tensor call(const Tensor& x) override {
    if constexpr (TensorToTensor<Derived>) {
      return (*this)(x);
    } else {
      detail::check_class(*this, typeid(Derived), dynamic_cast<const Derived*>(this) != nullptr);
      return Module::call(x);
    }
  }
  [[nodiscard]] std::size_t object_size() const final { return sizeof(Derived); }
};

}  // namespace gradus::nn
