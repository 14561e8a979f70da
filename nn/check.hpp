#pragma once

#include <gradus/autograd/mode.hpp>
#include <gradus/nn/module.hpp>

#include <memory>

namespace gradus::nn {
namespace detail {

/// Follows the layers and ops that this thread calls while it lives, and puts the model's buffers and the
/// random state back when it ends.
class Inspection {
 public:
  explicit Inspection(Module& model);
  ~Inspection();

  void allow(const Tensor& input);
  void enter(const Module& layer);
  void leave();
  /// An Error that lists what was used and is no member.
  void report() const;

 private:
  struct Findings;
  std::unique_ptr<Findings> findings_;
};

[[gnu::tls_model("initial-exec")]] extern constinit thread_local Inspection* inspection;

/// Tells the thread's Inspection, if it has one, that a layer is running.
class Call {
 public:
  explicit Call(const Module& layer) : listener_(inspection) {
    if (listener_ != nullptr) listener_->enter(layer);
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() {
    if (listener_ != nullptr) listener_->leave();
  }

 private:
  Inspection* listener_;
};

}  // namespace detail

/// Runs `model(inputs...)` once, and throws an Error that describes each parameter or layer that a forward()
/// uses and members() forgot: it would not be trained, saved or switched to eval mode. Nothing is changed.
template <class Model, class... Inputs>
void check(Model& model, const Inputs&... inputs) {
  detail::Inspection watch(model);
  const auto allow = [&]<class Input>(const Input& input) {
    if constexpr (std::derived_from<Input, Tensor>) watch.allow(input);
  };
  (allow(inputs), ...);
  {
    const GradMode recording(true);
    static_cast<void>(model(inputs...));
  }
  watch.report();
}

}  // namespace gradus::nn
