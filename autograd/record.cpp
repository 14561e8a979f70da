// What record() does for every op, whatever its backward function.
#include <gradus/autograd/record.hpp>

#include <gradus/autograd/leaf_hook.hpp>
#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/reductions.hpp>
#include <gradus/autograd/profiler/profiler.hpp>

namespace gradus::autograd {
namespace {

// A tensor that others can see, such as an input handed straight back, keeps its own history and gets a twin.
Tensor with_history(const Tensor& output, TensorList inputs, Node* node) {
  const bool is_fresh = output.impl().unique() && output.impl().node == nullptr && !inputs.contains(output);
  Tensor result = is_fresh ? output : output.detach();
  result.impl().adopt(node);
  return result;
}

[[gnu::cold]] void check_for_nan(const char* name, const Tensor& output, TensorList inputs) {
  if (!detail::has_nan(output)) return;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (detail::has_nan(inputs[i]))
      fail(name, ": input ", i, " of shape ", inputs[i].shape(), " already holds a NaN");
  }
  fail(name, ": the forward pass yields a NaN in a result of shape ", output.shape());
}

[[gnu::cold]] void report_leaves(const char* name, TensorList inputs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].defined() && inputs[i].requires_grad() && inputs[i].is_leaf())
      detail::leaf_hook(name, inputs[i]);
  }
}

}  // namespace

constinit thread_local detail::Modes detail::modes;

Tensor detail::finish_op(const char* name, const Tensor& output, TensorList inputs, Node* node) {
  Tensor result = node != nullptr ? with_history(output, inputs, node) : output;
  if (modes.anomaly) check_for_nan(name, output, inputs);
  if (leaf_hook != nullptr && node != nullptr) report_leaves(name, inputs);
  if (modes.profiler != nullptr) modes.profiler->end_op(name, output, inputs, node);
  return result;
}

bool detail::has_nan(const Tensor& x) {
  const DetectAnomaly off(false);
  return x.defined() && is_real(x.dtype()) && any(isnan(x)).item() != 0;
}

// A by-product is a saved real tensor with no history that is neither an input nor the output. Two kinds are
// safe to take for constants: one that somebody else holds too, such as a fixed matrix, and a mask of zeros
// and one other value.
void detail::check_by_product(const char* name, const Tensor& saved) {
  if (!saved.defined() || !is_real(saved.dtype()) || saved.requires_grad() || saved.numel() == 0) return;
  if (!saved.impl().unique() || !saved.array().is_exclusive()) return;
  if (saved.numel() > 1 && all((saved == 0) | (saved == max(saved))).item() != 0) return;
  fail(name, ": its saved tensor of shape ", saved.shape(),
       " has no history, so it has a first derivative only; compute that from the saved inputs in the "
       "backward function, or list it among the inputs if it is a constant");
}

void require_first_order(const char* name) {
  if (is_grad_enabled())
    fail(name, ": this fused op has a first derivative only, so create_graph can't pass through it");
}

}  // namespace gradus::autograd
