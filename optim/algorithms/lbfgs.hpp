// L-BFGS: quasi-Newton steps from a short history, with a line search.
#pragma once

#include <gradus/optim/optimizer.hpp>

namespace gradus::optim {

struct LBFGSOptions {
  double lr = 1;
  int64_t max_iter = 20;  ///< Iterations in one step().
  int64_t max_eval = 0;   ///< Evaluations in one step(); 0 stands for 1.25 max_iter.
  double tolerance_grad = 1e-7, tolerance_change = 1e-9;
  int64_t history_size = 100;
  bool line_search = true;  ///< Without it every step has length `lr`, as by default in PyTorch.

  static constexpr std::string_view name = "LBFGS";
  void members(Visitor& visit) {
    visit("lr", lr, non_negative);
    visit("max_iter", max_iter, positive);
    visit("max_eval", max_eval, non_negative);
    visit("tolerance_grad", tolerance_grad, non_negative);
    visit("tolerance_change", tolerance_change, non_negative);
    visit("history_size", history_size, {.low = 1, .high = 10000});
    visit("line_search", line_search);
  }
};

/// A quasi-Newton method for losses without noise. Each iteration multiplies the gradient by an estimate of
/// the inverse Hessian, built from the last `history_size` changes s of the parameters and y of the gradient,
/// and searches that line for a point that meets the strong Wolfe conditions. All parameters form one group.
///
/// Liu and Nocedal 1989, "On the limited memory BFGS method for large scale optimization"; the search is
/// algorithms 3.5 and 3.6 of Nocedal and Wright, "Numerical Optimization".
class LBFGS final : public OptimizerWith<LBFGSOptions> {
 public:
  using OptimizerWith::OptimizerWith;

  using Optimizer::step;
  Tensor step(const Closure& closure) override;
  [[nodiscard]] bool needs_closure() const override { return true; }

 private:
  [[nodiscard]] Layout layout_of(const Slot& slot) const override;
  void update_all(ActiveSlots /*active*/) override {}
};

}  // namespace gradus::optim
