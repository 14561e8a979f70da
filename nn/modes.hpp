// How a training loop switches modes without undoing the user's own train() and eval().
#pragma once

#include <gradus/nn/module.hpp>

namespace gradus::nn {

/// Training mode for the model, but for the parts on which the user called eval(). An eval() on the entire
/// model was for testing and ends here, unless a train() on a part followed it: `net.eval(); head.train();`.
void begin_training(Module& model);
/// Eval mode for the entire model, until the next begin_training() of it or of a model that holds it.
void end_training(Module& model);

/// Eval mode for the entire model, until the end of the scope.
class EvalGuard {
 public:
  [[nodiscard]] explicit EvalGuard(Module& model);
  EvalGuard(const EvalGuard&) = delete;
  EvalGuard& operator=(const EvalGuard&) = delete;
  ~EvalGuard();

 private:
  std::vector<std::pair<detail::ModuleState*, bool>> was_training_;
};

}  // namespace gradus::nn
