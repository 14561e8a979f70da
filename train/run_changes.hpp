// What callbacks change during a run that no state_dict() holds, so that a resumed run has it too.
#pragma once

#include <gradus/nn/module.hpp>
#include <gradus/optim/optimizer.hpp>

namespace gradus::train::detail {

/// Follows which parameters are frozen, the layers' modes, Dropout's p, BatchNorm's momentum and the
/// optimizer's groups. A setting that no run has changed is not saved, and so stays the program's to choose.
class RunChanges {
 public:
  /// Notes the settings as they are now.
  RunChanges(nn::Module& model, optim::Optimizer& optimizer);

  [[nodiscard]] StateDict state_dict() const;
  /// Sets the saved settings, and adds the groups that the optimizer lacks.
  void load_state_dict(const StateDict& saved);

 private:
  void add_groups(const StateDict& members);

  nn::Module& model_;
  optim::Optimizer& optimizer_;
  std::map<std::string, double> unchanged_;  // The settings at the start, less those that were loaded.
};

}  // namespace gradus::train::detail
