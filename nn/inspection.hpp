// Watches a forward pass for what it uses and members() doesn't list. Used by nn::check and train::fit.
#pragma once

#include <gradus/autograd/tensor.hpp>

#include <functional>
#include <memory>
#include <string>

namespace gradus::nn {

class Module;

namespace detail {

/// Something that a model used and doesn't list.
struct Omission {
  const Module* owner = nullptr;  ///< The listed module that should have listed it.
  std::string use{};              ///< "calls a Linear(3, 4)"
  /// Those of its parameters that went into a recorded op.
  std::vector<const TensorImpl*> parameters{};
  bool stuck_in_training = false;  ///< It depends on the mode, and the model's eval() would not reach it.
  bool may_be_input = false;       ///< A tensor that may have come in a struct or a container.
};

/// Follows the layers and ops that this thread calls while it lives. It changes no result.
class Inspection {
 public:
  explicit Inspection(Module& model);
  ~Inspection();

  // Layers call these as they run.

  template <class Argument>
  void on_argument(const Argument& argument) {
    if constexpr (std::derived_from<Argument, Tensor>) {
      on_input(&argument);
    } else if constexpr (!std::is_arithmetic_v<Argument> && !std::is_enum_v<Argument>) {
      on_input(nullptr);
    }
  }
  void on_enter(const Module& layer);
  void on_leave();
  void on_mode_read(const Module& layer);

  // What it found. Ask once the graph is gone, which would keep forward()'s local tensors alive.

  /// Whether this leaf, or any, went into a recorded op, in the model or outside it.
  [[nodiscard]] bool was_used(const Tensor& leaf) const;
  [[nodiscard]] bool used_any() const;
  /// An Error from `caller` that lists the omissions that matter to it, if there are any.
  void report(const char* caller, const std::function<bool(const Omission&)>& matters) const;

 private:
  /// Null for an argument that may hold tensors.
  void on_input(const Tensor* input);

  struct Findings;
  std::unique_ptr<Findings> findings_;
};

/// The work of nn::check: inspects `forward_pass`, and undoes what it changed.
void check_pass(Module& model, const std::function<void()>& forward_pass);

/// The thread's innermost Inspection, or null.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local Inspection* inspection = nullptr;

}  // namespace detail
}  // namespace gradus::nn
