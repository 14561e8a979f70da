// autograd::grad, which runs only the ops between an output and the inputs asked for.
#include <gradus/autograd/engine.hpp>
#include <gradus/autograd/engine/pass.hpp>

namespace gradus::autograd {
namespace {

bool has_wanted_input(const Node& node, NodeMap<Interest>& wanted) {
  return std::ranges::any_of(
      node.inputs, [&](const Ref<Node>& input) { return input && wanted[*input] != Interest::none; });
}

// Adds to `wanted`, which holds the targets, the nodes on the way from the root to one of them.
void add_paths(NodeMap<Interest>& wanted, Node& root) {
  std::uint32_t min_depth = UINT32_MAX;
  for (const auto& target : wanted) min_depth = std::min(min_depth, target.node->depth);
  pool::Vector<Node*> inputs_first;
  for (const auto& entry : UseCounts(root, min_depth)) inputs_first.push_back(entry.node);
  std::ranges::sort(inputs_first, {}, &Node::depth);
  for (Node* node : inputs_first) {
    if (node->depth > min_depth && wanted[*node] == Interest::none && has_wanted_input(*node, wanted))
      wanted[*node] = Interest::on_path;
  }
}

}  // namespace

std::vector<Tensor> grad(const Tensor& output, TensorList inputs, const GradOptions& options) {
  std::vector<Tensor> gradients(inputs.size());
  grad_into(gradients, output, inputs, options);
  return gradients;
}

void grad_into(std::span<Tensor> gradients, const Tensor& output, TensorList inputs,
               const GradOptions& options) {
  if (gradients.size() != inputs.size())
    fail("grad: ", gradients.size(), " places for ", inputs.size(), " inputs");
  Tensor initial = initial_gradient("grad", output, options.grad_output);
  if (inputs.size() == 0) fail("grad: expected at least one input");
  NodeMap<Interest> wanted;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].requires_grad())
      fail("grad: input ", i, " does not require a gradient; call requires_grad_() on it");
    wanted[*inputs[i].node()] = Interest::target;
  }
  add_paths(wanted, *output.node());

  Pass pass(*output.node(), std::move(initial),
            {options.retain_graph || options.create_graph, options.create_graph, &wanted});
  while (const auto ready = pass.next()) {
    const bool is_target = wanted[*ready->node] == Interest::target;  // and so keeps its gradient
    if (has_wanted_input(*ready->node, wanted))
      pass.run(*ready->node, is_target ? ready->value : std::move(ready->value));
  }

  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Tensor& found = pass.gradients()[*inputs[i].node()];
    if (!found.defined() && !options.allow_unused) {
      fail("grad: the output does not depend on input ", i,
           "; pass .allow_unused = true if that is expected");
    }
    if (found.defined() && !options.create_graph) make_private_and_contiguous(found);
    gradients[i] = found;
  }
}

std::vector<const Node*> leaves(const Tensor& output) {
  std::vector<const Node*> found;
  if (!output.requires_grad()) return found;
  for (const auto& entry : UseCounts(*output.node())) {
    if (entry.node->is_leaf()) found.push_back(entry.node);
  }
  return found;
}

}  // namespace gradus::autograd
