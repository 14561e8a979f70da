#include <gradus/optim/algorithms/adamw.hpp>

#include <gradus/optim/sweep.hpp>

namespace gradus::optim {

void AdamWOptions::members(Visitor& visit) {
  visit_adam_options(*this, visit);
  visit("amsgrad", amsgrad);
  visit("maximize", maximize);
}

AdamOptions AdamWOptions::as_adam() const {
  return {.lr = lr,
          .beta1 = beta1,
          .beta2 = beta2,
          .eps = eps,
          .weight_decay = weight_decay,
          .amsgrad = amsgrad,
          .maximize = maximize,
          .decoupled_weight_decay = true};
}

Layout AdamW::layout_of(const Slot& slot) const { return detail::adam_layout(options(slot.group).amsgrad); }

void AdamW::update_all(ActiveSlots active) { detail::update_as_adam(active, group_options()); }

}  // namespace gradus::optim
