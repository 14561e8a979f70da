#pragma once

#include <gradus/autograd/node.hpp>
#include <gradus/lib/runtime/parallel.hpp>
#include <gradus/optim/optimizer.hpp>

#include <cmath>

// How the built-in optimizers spread a step over threads, and the scalar parts that they share. The SIMD
// parts are in fused.hpp.
namespace gradus::optim {

inline constexpr std::size_t max_moments = 3;
/// An update's work for each element, as parallel_for counts it.
inline constexpr int64_t update_cost = 4;

/// Consecutive elements of a parameter, its gradient and its state tensors.
struct Rows {
  DType dtype;
  int64_t count;
  void* weights;
  const void* gradient;
  std::array<void*, max_moments> moments{};
};

/// All elements; `weights` is contiguous.
inline Rows rows_of(const Array& weights, const Slot& slot) {
  Rows rows{weights.dtype(), weights.numel(), weights.data(),
            slot.parameter.impl().node->grad.array().data()};
  const std::span<const Tensor> moments = slot.state.tensors();
  for (std::size_t i = 0; i < max_moments; ++i) {
    if (i < moments.size()) rows.moments[i] = moments[i].array().data();
  }
  return rows;
}

/// Whether the parameters are contiguous, and too small to be worth sharing among threads.
inline bool is_light(ActiveSlots active) {
  int64_t elements = 0;
  for (const Slot* slot : active) {
    if (!slot->parameter.is_contiguous()) return false;
    elements += slot->parameter.numel();
  }
  return elements * update_cost < parallel_work;
}

/// Calls `update(index of the slot, rows)` on pieces that cover all the parameters, in one parallel region.
void sweep(ActiveSlots active, const std::function<void(std::size_t, const Rows&)>& update);

/// For updates made of matrix products. Each thread takes whole matrices where those divide the work evenly;
/// otherwise the products share the threads. The bits are the same either way.
void for_each_matrix(ActiveSlots active, const std::function<void(Slot&)>& update);

/// beta^step, as a running product for as long as beta stays the same. `memory` is two of a state's numbers,
/// which start at 0: that beta, and its power.
inline double running_power(double beta, int64_t step, std::span<double> memory) {
  const double power = beta == memory[0] ? memory[1] * beta : std::pow(beta, static_cast<double>(step));
  memory[0] = beta;
  return memory[1] = power < 1e-30 ? 0 : power;
}

/// The running powers of Adam's two betas, which follow `tensors` in the layout.
inline Layout with_beta_powers(Layout tensors) {
  for (const char* name : {"beta1", "beta1_power", "beta2", "beta2_power"})
    tensors.push_back(Field::number(name));
  return tensors;
}

/// 1 - beta1^step and 1 - beta2^step, for a state with that layout. Made once a step.
struct BiasCorrection {
  double first, second;

  BiasCorrection(double beta1, double beta2, State& state)
      : first(1 - running_power(beta1, state.step, state.numbers().first(2))),
        second(1 - running_power(beta2, state.step, state.numbers().subspan(2, 2))) {}
};

/// The options that Adam and its relatives have in common.
template <class Options>
void visit_adam_options(Options& options, Visitor& visit) {
  visit("lr", options.lr, non_negative);
  visit("beta1", options.beta1, fraction);
  visit("beta2", options.beta2, fraction);
  visit("eps", options.eps, non_negative);
  visit("weight_decay", options.weight_decay, non_negative);
}

}  // namespace gradus::optim
