// Tells the model's own layers and tensors from those of the loss, and notes the ones that are not listed.
#include <gradus/nn/inspection.hpp>

#include <gradus/autograd/leaf_hook.hpp>
#include <gradus/autograd/mode.hpp>
#include <gradus/lib/core/random.hpp>
#include <gradus/nn/walk.hpp>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace gradus::nn::detail {
namespace {

std::string call_of(const Module& layer) {
  return join("calls a ", layer.name(), "(", layer.settings(), ")");
}

/// Puts a model's buffers back at the end of the scope.
class BufferGuard {
 public:
  explicit BufferGuard(const Module& model) {
    for (const Parameter& buffer : model.buffers()) saved_.emplace_back(buffer, buffer.clone());
  }
  BufferGuard(const BufferGuard&) = delete;
  BufferGuard& operator=(const BufferGuard&) = delete;
  ~BufferGuard() {
    for (const auto& [buffer, before] : saved_) {
      if (buffer.shape() == before.shape()) buffer.copy_(before);
    }
  }

 private:
  std::vector<std::pair<Tensor, Tensor>> saved_;
};

}  // namespace

struct Inspection::Findings {
  /// A layer that is running.
  struct Frame {
    const Module* owner = nullptr;     // the innermost listed one; null outside the model, as in the loss
    const Module* unlisted = nullptr;  // the outermost one below the owner
  };

  std::vector<std::pair<const Module*, std::string>> modules;  // parents first, with labels for messages
  std::unordered_set<const TensorImpl*> listed, inputs, used;
  std::unordered_map<const TensorImpl*, Tensor> held;  // so that no other tensor gets the same address
  std::vector<Frame> frames{Frame{}};
  std::vector<Omission> layers, tensors;
  bool has_opaque_input = false;

  Inspection* outer = nullptr;
  autograd::detail::LeafHook outer_hook = nullptr;

  [[nodiscard]] const std::string* label_of(const Module* module) const {
    const auto found = std::ranges::find(modules, module, [](const auto& entry) { return entry.first; });
    return found != modules.end() ? &found->second : nullptr;
  }

  /// The listed module of which this is a C++ member. That finds the owner where no call announced it, as in
  /// `model.encode(x)`.
  [[nodiscard]] const Module* module_around(const void* address) const {
    const Module* innermost = nullptr;
    for (const auto& [module, label] : modules) {
      const void* most_derived = dynamic_cast<const void*>(module);
      const auto* first = static_cast<const std::byte*>(most_derived);
      const std::less<const void*> before;
      if (!before(address, first) && before(address, first + module->object_size())) innermost = module;
    }
    return innermost;
  }

  [[nodiscard]] Frame frame_of(const Module& layer) const {
    if (label_of(&layer) != nullptr) return {.owner = &layer};
    const Frame& caller = frames.back();
    if (caller.owner == nullptr) return {module_around(&layer), &layer};
    return {caller.owner, caller.unlisted != nullptr ? caller.unlisted : &layer};
  }

  void on_leaf(const char* op, const Tensor& leaf) {
    const TensorImpl* key = &leaf.impl();
    held.try_emplace(key, leaf);
    used.insert(key);
    if (listed.contains(key)) return;
    const Module* around = module_around(&leaf);
    const Module* owner = frames.back().owner != nullptr ? frames.back().owner : around;
    if (owner == nullptr) return;
    listed.insert(key);  // once is enough
    tensors.push_back({.owner = owner,
                       .use = join("passes a parameter of shape ", leaf.shape(), " to ", op),
                       .parameters = {key},
                       .may_be_input = has_opaque_input && around == nullptr});
  }
};

Inspection::Inspection(Module& model) : findings_(std::make_unique<Findings>()) {
  Findings& found = *findings_;
  static_cast<void>(model.state_dict());  // refuses a name that is used twice
  for (const auto& [path, module] : model.named_modules()) {
    found.modules.emplace_back(
        module, model.name() + (path.empty() ? "" : join('.', path, " (", module->name(), ")")));
    state_of(*module).omits_parameters = false;
  }
  for (const Parameter& p : model.parameters()) found.listed.insert(&p.impl());
  found.outer = std::exchange(inspection, this);
  found.outer_hook = std::exchange(autograd::detail::leaf_hook, [](const char* op, const Tensor& leaf) {
    inspection->findings_->on_leaf(op, leaf);
  });
}

Inspection::~Inspection() {
  inspection = findings_->outer;
  autograd::detail::leaf_hook = findings_->outer_hook;
}

void Inspection::on_input(const Tensor* input) {
  Findings& found = *findings_;
  if (found.frames.back().owner != nullptr) return;  // one of the model's layers passes it to another
  if (input == nullptr) {
    found.has_opaque_input = true;
  } else if (input->defined() && input->requires_grad() && input->is_leaf()) {
    found.held.try_emplace(&input->impl(), *input);
    found.inputs.insert(&input->impl());
  }
}

void Inspection::on_enter(const Module& layer) {
  Findings& found = *findings_;
  const Findings::Frame frame = found.frame_of(layer);
  if (frame.owner != nullptr && frame.unlisted != nullptr) {
    Omission omission{.owner = frame.owner, .use = call_of(*frame.unlisted)};
    bool has_state = false;
    for_each_tensor(layer, [&](std::string_view, const Tensor& tensor, Role) {
      if (!found.listed.insert(&tensor.impl()).second) return;
      has_state = true;
      found.held.try_emplace(&tensor.impl(), tensor);
      omission.parameters.push_back(&tensor.impl());
    });
    if (has_state) found.layers.push_back(std::move(omission));
  }
  found.frames.push_back(frame);
}

void Inspection::on_leave() { findings_->frames.pop_back(); }

void Inspection::on_mode_read(const Module& layer) {
  const auto [owner, unlisted] = findings_->frame_of(layer);
  if (owner == nullptr || unlisted == nullptr) return;
  findings_->layers.push_back(
      {.owner = owner, .use = call_of(*unlisted), .stuck_in_training = state_of(layer).training});
}

bool Inspection::was_used(const Tensor& leaf) const { return findings_->used.contains(&leaf.impl()); }

bool Inspection::used_any() const { return !findings_->used.empty(); }

void Inspection::report(const char* caller, const std::function<bool(const Omission&)>& matters) const {
  const Findings& found = *findings_;
  std::string lines;
  const auto add = [&](Omission omission) {
    std::erase_if(omission.parameters, [&](const TensorImpl* p) { return !found.used.contains(p); });
    if (!omission.parameters.empty() && !omission.may_be_input)
      state_of(*omission.owner).omits_parameters = true;
    const std::string line = join("\n  ", *found.label_of(omission.owner), ": forward() ", omission.use,
                                  " that members() doesn't list");
    if (matters(omission) && lines.find(line) == std::string::npos) lines += line;
  };
  for (const Omission& layer : found.layers) add(layer);
  for (const Omission& tensor : found.tensors) {
    const TensorImpl* leaf = tensor.parameters.front();
    const bool was_local = leaf->unique();  // nobody but `held` has it
    if (!was_local && !found.inputs.contains(leaf)) add(tensor);
  }
  if (!lines.empty()) fail(caller, ":", lines);
}

void check_pass(Module& model, const std::function<void()>& forward_pass) {
  const BufferGuard buffers(model);
  const GeneratorGuard draws;
  const GradMode recording(true);
  Inspection watch(model);
  forward_pass();
  watch.report("nn::check", [](const Omission&) { return true; });
}

}  // namespace gradus::nn::detail
