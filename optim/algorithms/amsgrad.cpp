#include <gradus/optim/algorithms/amsgrad.hpp>

#include <gradus/optim/sweep.hpp>

namespace gradus::optim {

void AMSGradOptions::members(Visitor& visit) {
  visit_adam_options(*this, visit);
  visit("maximize", maximize);
}

AdamOptions AMSGradOptions::as_adam() const {
  return {.lr = lr,
          .beta1 = beta1,
          .beta2 = beta2,
          .eps = eps,
          .weight_decay = weight_decay,
          .amsgrad = true,
          .maximize = maximize};
}

Layout AMSGrad::layout_of(const Slot& /*slot*/) const { return detail::adam_layout(true); }

void AMSGrad::update_all(ActiveSlots active) { detail::update_as_adam(active, group_options()); }

}  // namespace gradus::optim
