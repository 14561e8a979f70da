// What record() does for every op, whatever its backward function.
#include <gradus/autograd/record.hpp>

#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/reductions.hpp>

namespace gradus::autograd {

constinit thread_local detail::Modes detail::modes;

Tensor detail::with_history(const Tensor& output, TensorList inputs, Node* node) {
  bool is_fresh = output.impl().unique() && output.impl().node == nullptr;
  for (std::size_t i = 0; i < inputs.size(); ++i) is_fresh = is_fresh && !inputs[i].is_same(output);
  Tensor result = is_fresh ? output : output.detach();
  result.impl().adopt(node);
  return result;
}

bool detail::has_nan(const Tensor& x) {
  const DetectAnomaly off(false);
  return x.defined() && is_real(x.dtype()) && any(isnan(x)).item() != 0;
}

void detail::check_for_nan(const char* name, const Tensor& output, TensorList inputs) {
  if (!has_nan(output)) return;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (has_nan(inputs[i]))
      fail(name, ": input ", i, " of shape ", inputs[i].shape(), " already holds a NaN");
  }
  fail(name, ": the forward pass yields a NaN in a result of shape ", output.shape());
}

void detail::report_leaves(const char* name, TensorList inputs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].defined() && inputs[i].requires_grad() && inputs[i].is_leaf()) leaf_hook(name, inputs[i]);
  }
}

void require_first_order(const char* name) {
  if (is_grad_enabled())
    fail(name, ": this fused op has a first derivative only, so create_graph can't pass through it");
}

}  // namespace gradus::autograd
