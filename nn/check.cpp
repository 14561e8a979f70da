#include <gradus/nn/check.hpp>

#include <gradus/autograd/leaf_hook.hpp>
#include <gradus/lib/core/random.hpp>
#include <gradus/nn/layers/dropout.hpp>
#include <gradus/nn/walk.hpp>

#include <unordered_map>
#include <unordered_set>

namespace gradus::nn::detail {
namespace {

/// Whether anything is lost when nobody lists this module.
bool has_state(const Module& module) {
  bool found = !module.state_dict().empty();
  const auto look_at = [&](std::string_view, const Module& part) {
    found |= dynamic_cast<const Dropout*>(&part) != nullptr;
  };
  look_at("", module);
  for_each_module(module, look_at);
  return found;
}

}  // namespace

constinit thread_local Inspection* inspection = nullptr;

struct Inspection::Findings {
  std::unordered_map<const Module*, std::string> labels;  // of the modules that need no report
  std::unordered_set<const TensorImpl*> known;
  std::vector<std::string> callers;
  std::vector<std::string> forgotten_layers;
  std::vector<std::pair<Tensor, std::string>> forgotten_tensors;

  std::vector<std::pair<Tensor, Tensor>> buffers_before;
  GeneratorGuard draws;

  void accept(const Module& module, const std::string& label) {
    labels.emplace(&module, label);
    for_each_module(module, [&](std::string_view path, const Module& member) {
      labels.emplace(&member, join(label, '.', path, " (", member.name(), ")"));
    });
    for (const Parameter& p : module.parameters()) known.insert(&p.impl());
    for (const Parameter& b : module.buffers()) buffers_before.emplace_back(b, b.clone());
  }
};

Inspection::Inspection(Module& model) : findings_(std::make_unique<Findings>()) {
  if (inspection != nullptr) fail("nn::check: called from a forward() that is being checked");
  static_cast<void>(model.state_dict());  // refuses a name that is used twice
  findings_->accept(model, model.name());
  findings_->callers.push_back(model.name());
  inspection = this;
  autograd::detail::leaf_hook = [](const char* op, const Tensor& leaf) {
    Findings& found = *inspection->findings_;
    if (!found.known.insert(&leaf.impl()).second) return;
    found.forgotten_tensors.emplace_back(
        leaf,
        join(found.callers.back(), ": forward() passes a parameter of shape ", leaf.shape(), " to ", op));
  };
}

Inspection::~Inspection() {
  inspection = nullptr;
  autograd::detail::leaf_hook = nullptr;
  for (const auto& [buffer, before] : findings_->buffers_before) {
    if (buffer.shape() == before.shape()) buffer.copy_(before);
  }
}

void Inspection::allow(const Tensor& input) {
  if (input.defined()) findings_->known.insert(&input.impl());
}

void Inspection::enter(const Module& layer) {
  Findings& found = *findings_;
  if (!found.labels.contains(&layer) && has_state(layer)) {
    found.forgotten_layers.push_back(
        join(found.callers.back(), ": forward() calls a ", layer.name(), "(", layer.settings(), ")"));
    found.accept(layer, layer.name());
  }
  const auto label = found.labels.find(&layer);
  found.callers.push_back(label != found.labels.end() ? label->second : layer.name());
}

void Inspection::leave() { findings_->callers.pop_back(); }

void Inspection::report() const {
  std::string lines;
  const auto add = [&](const std::string& use) {
    lines += join("\n  ", use, " that members() doesn't list");
  };
  for (const std::string& use : findings_->forgotten_layers) add(use);
  for (const auto& [tensor, use] : findings_->forgotten_tensors) {
    if (!tensor.impl().unique()) add(use);  // a leaf that nobody else holds was a local of forward()
  }
  if (!lines.empty()) fail("nn::check:", lines);
}

}  // namespace gradus::nn::detail
