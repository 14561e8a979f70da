// The elementwise optimizers, whose step is one pass over memory in one parallel region.
#pragma once

#include <gradus/optim/optimizer.hpp>

namespace gradus::optim {

/// Runs the `update_rule` of these options, which is in algorithms/NAME_rule.hpp and listed in fused.cpp.
/// Options with an `as_adam()` run Adam's.
template <class Options>
class Fused : public OptimizerWith<Options> {
 public:
  using OptimizerWith<Options>::OptimizerWith;

 protected:
  [[nodiscard]] Layout layout_of(const Slot& slot) const override;
  void update_all(ActiveSlots active) override;
};

}  // namespace gradus::optim
