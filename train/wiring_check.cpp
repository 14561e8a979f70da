// Compares what a batch used with what the model lists and what the optimizer holds.
#include <gradus/train/wiring_check.hpp>

#include <algorithm>
#include <unordered_set>

namespace gradus::train {
namespace {

std::unordered_set<const TensorImpl*> identities(const Parameters& parameters) {
  std::unordered_set<const TensorImpl*> found;
  for (const Parameter& p : parameters) found.insert(&p.impl());
  return found;
}

/// Whether `current` may have taken the place of `old`, which may have been named within a part of the model.
bool may_replace(const Parameter& current, const Parameter& old) {
  return old.name.empty() ? current.shape() == old.shape() : ('.' + current.name).ends_with('.' + old.name);
}

}  // namespace

void WiringCheck::finish() const {
  const Parameters in_model = model_.parameters();
  const auto listed = identities(in_model), optimized = identities(optimizer_.parameters());

  // A layer that is frozen, or that the optimizer was given by hand, trains as the user meant.
  inspection_.report("fit", [&](const nn::detail::Omission& omission) {
    const auto is_optimized = [&](const TensorImpl* p) { return optimized.contains(p); };
    return omission.stuck_in_training ||
           (!omission.may_be_input && !std::ranges::all_of(omission.parameters, is_optimized));
  });
  if (!inspection_.used_any()) return;  // this rank had no rows

  Parameters strays;  // neither the model's nor the loss's
  for (const Parameter& p : optimizer_.parameters()) {
    if (!listed.contains(&p.impl()) && !inspection_.was_used(p)) strays.push_back(p);
  }
  if (strays.size() == optimized.size()) {
    fail("fit: the optimizer holds none of the parameters of this ", model_.name(),
         "; it was made for another model, or before they were replaced");
  }
  for (const Parameter& p : in_model) {
    if (!p.requires_grad() || optimized.contains(&p.impl())) continue;
    if (std::ranges::any_of(strays, [&](const Parameter& old) { return may_replace(p, old); })) {
      fail("fit: ", model_.name(), ".", p.name,
           " was replaced after the optimizer was made, so it would never ",
           "be trained; make the optimizer afterwards");
    }
  }
}

}  // namespace gradus::train
