// Running one op's backward function, and taking in the gradients that it sends.
#include <gradus/autograd/engine/pass.hpp>

#include <gradus/autograd/factories.hpp>
#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/reductions.hpp>
#include <gradus/autograd/profiler/profiler.hpp>
#include <gradus/autograd/record.hpp>
#include <gradus/lib/kernels/elementwise.hpp>

namespace gradus::autograd {
namespace {

// Writes into whichever of the two the engine owns, unless the sum must itself be recorded.
[[gnu::noinline]] void accumulate(Tensor& total, Tensor gradient) {
  if (!is_private(total)) std::swap(total, gradient);
  if (!is_grad_enabled() && is_private(total)) {
    add_in_place(total, gradient);
  } else {
    total = total + gradient;
  }
}

// Checks the gradient that `node` made for input i, and sums away what was broadcast.
[[gnu::noinline]] Tensor fit_to_input(const Node& node, std::size_t i, const Tensor& gradient) {
  const Node& input = *node.inputs[i];
  if (gradient.dtype() != input.dtype || !broadcasts_to(input.shape, gradient.shape())) {
    fail(node.name, ": the gradient of input ", i, " should be ", input.dtype, " ", input.shape, ", got ",
         gradient.dtype(), " ", gradient.shape());
  }
  return sum_to_size(gradient, input.shape);
}

[[noreturn]] void fail_overwritten(const char* op, const char* tensor) {
  fail(op, ": ", tensor,
       " was changed in place after an op computed it, and gradients can't follow that change; write "
       "x = x + y, or build it with cat, where or scatter_add");
}

}  // namespace

void add_in_place(const Tensor& total, const Tensor& gradient) {
  kernel::apply(kernel::Formula::add, total.mutable_array(), {&total.array(), &gradient.array()});
}

Tensor initial_gradient(const char* op, const Tensor& output, const Tensor& given) {
  if (!output.requires_grad())
    fail(op, ": the tensor depends on nothing that requires a gradient, or was computed under NoGrad");
  if (output.node()->is_overwritten(output)) fail_overwritten(op, "the tensor");
  if (given.defined()) {
    if (given.shape() != output.shape() || given.dtype() != output.dtype()) {
      fail(op, ": expected a gradient of ", output.dtype(), " ", output.shape(), ", got ", given.dtype(), " ",
           given.shape());
    }
    return given;
  }
  if (output.numel() != 1)
    fail(op, ": expected one element or a gradient to start from, got shape ", output.shape());
  Tensor one = empty_like(output);
  with_real_type(one.dtype(), [&]<class T>(T) { *one.array().data<T>() = 1; });
  return one;
}

void Pass::run(Node& node, Tensor gradient) {
  const Profiler::Scope timed(node.name, &node);
  if (node.spent)
    fail(node.name, ": an earlier backward pass freed this graph; give that one .retain_graph = true");
  if (node.has_overwritten_input) fail_overwritten(node.name, "an input");
  {
    const detail::RecordedBackward scope(options_.create_graph ? &node : nullptr);
    node.backward(Context(*this, node, options_.wanted != nullptr, std::move(gradient)));
  }
  // An op that holds nothing, such as a view of a weight, can serve any number of graphs. The root is
  // always spent, so that a second backward() is an error whatever the op.
  if (!options_.retain_graph && (node.holds_anything() || &node == &root_)) node.spend();
}

bool Context::is_wanted(std::size_t i) const {
  return (*pass_.options_.wanted)[*node_.inputs[i]] != Interest::none;
}

void Context::send(std::size_t i, Tensor gradient) const {
  if (!needs(i) || !gradient.defined()) return;
  Node& input = *node_.inputs[i];
  if (gradient.dtype() != input.dtype || gradient.shape() != input.shape)
    gradient = fit_to_input(node_, i, gradient);
  if (pass_.finds_nans_ && detail::has_nan(gradient)) {
    fail(node_.name, ": the backward pass yields a NaN in the gradient of input ", i, ", of shape ",
         input.shape);
  }
  Tensor& total = pass_.schedule(input);
  if (total.defined()) return accumulate(total, std::move(gradient));
  total = std::move(gradient);
}

void Context::send_all(std::span<Tensor> gradients) const {
  if (gradients.size() != node_.inputs.size()) {
    fail(node_.name, ": the backward function returned ", gradients.size(), " gradients for ",
         node_.inputs.size(), " inputs");
  }
  for (std::size_t i = 0; i < gradients.size(); ++i) send(i, std::move(gradients[i]));
}

bool Context::has_gradient(std::size_t i) const {
  return needs(i) && pass_.gradients_[*node_.inputs[i]].defined();
}

Tensor Context::accumulator(std::size_t i) const {
  const Shape& shape = input_shape(i);
  require_first_order(node_.name);
  Tensor& total = pass_.schedule(*node_.inputs[i]);
  if (!total.defined()) total = zeros(shape, node_.inputs[i]->dtype);
  if (!is_private(total)) total = total.clone();
  return total;
}

Tensor Context::reuse_grad() const {
  if (is_private(grad_)) return grad_;
  if (grad_.array().repeats_elements()) return empty_like(grad_);
  return Tensor(Array(grad_.shape(), grad_.dtype(), grad_.strides()));
}

const Tensor& Context::checked_saved(std::size_t i) const {
  if (i >= node_.saved.size()) fail(node_.name, ": asked for saved tensor ", i, " of ", node_.saved.size());
  const Saved& entry = node_.saved[i];
  if (entry.has_changed()) {
    fail(node_.name, ": a tensor of shape ", entry.tensor.shape(),
         " that its gradient needs was changed in place after the forward pass; call backward() before "
         "step()");
  }
  if (!entry.is_output || !is_grad_enabled()) return entry.tensor;
  if (!output_.defined()) {
    output_ = entry.tensor.detach();
    node_.retain();
    output_.impl().adopt(&node_);
  }
  return output_;
}

}  // namespace gradus::autograd
