// Schedule-Free AdamW: moving the model between the training weights and their average.
#include <gradus/optim/algorithms/schedule_free.hpp>

#include <gradus/autograd/mode.hpp>
#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/optim/vectors.hpp>

#include <algorithm>
#include <utility>

namespace gradus::optim {

Tensor ScheduleFreeAdamW::average_of(const Slot& slot) const {
  const Tensor& y = slot.state["y"];
  return y + (slot.state["z"] - y) * (1 - 1 / options(slot.group).beta1);
}

void ScheduleFreeAdamW::eval() {
  const NoGrad no_grad;
  for (Slot& slot : slots()) {
    lay_out(slot);
    if (slot.state.step == 0 || std::exchange(slot.state.number("evaluating"), 1) != 0) continue;
    slot.state["y"].copy_(*slot.parameter);
    slot.parameter->copy_(average_of(slot));
  }
}

void ScheduleFreeAdamW::train() {
  const NoGrad no_grad;
  for (Slot& slot : slots()) {
    lay_out(slot);
    if (std::exchange(slot.state.number("evaluating"), 0) == 0) continue;
    if (has_same_values(*slot.parameter, average_of(slot))) {
      slot.parameter->copy_(slot.state["y"]);
    } else {
      slot.state["z"].copy_(*slot.parameter);
    }
  }
}

void ScheduleFreeAdamW::update_all(ActiveSlots active) {
  const auto is_evaluating = [](Slot* slot) { return slot->state.numbers().back() != 0; };
  if (std::ranges::any_of(active, is_evaluating)) {
    for (Slot* slot : active) --slot->state.step;
    fail(name(), ": step() after eval(); call the optimizer's train() before the next forward pass");
  }
  Fused::update_all(active);
}

}  // namespace gradus::optim
