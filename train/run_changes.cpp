// Saves and restores frozen parameters, modes, layers' rates and added parameter groups.
#include <gradus/train/run_changes.hpp>

#include <gradus/autograd/factories.hpp>
#include <gradus/nn/layers/dropout.hpp>
#include <gradus/nn/layers/normalization.hpp>
#include <gradus/train/sections.hpp>

#include <unordered_map>
#include <utility>

namespace gradus::train::detail {
namespace {

/// Replaces each setting of the model by `f(name, value)`.
template <class F>
void map_settings(nn::Module& model, const F& f) {
  for (const Parameter& p : model.parameters())
    p.requires_grad_(f("requires_grad." + p.name, p.requires_grad() ? 1 : 0) != 0);
  for (const nn::NamedModule& named : model.named_modules()) {
    using enum nn::detail::ChosenMode;
    nn::detail::ModuleState& mode = nn::detail::state_of(*named.module);
    mode.training = f("training." + named.name, mode.training ? 1 : 0) != 0;
    const double chosen = f("chosen_mode." + named.name, mode.chosen == none    ? -1
                                                         : mode.chosen == train ? 1
                                                                                : 0);
    mode.chosen = chosen < 0 ? none : chosen > 0 ? train : eval;

    if (auto* dropout = dynamic_cast<nn::Dropout*>(named.module))
      dropout->p = f("p." + named.name, dropout->p);
    const auto map_momentum = [&](auto* batch_norm) {
      if (batch_norm == nullptr) return;
      const double momentum = f("momentum." + named.name, batch_norm->options.momentum.value_or(-1));
      batch_norm->options.momentum = momentum < 0 ? std::nullopt : std::optional(momentum);
    };
    map_momentum(dynamic_cast<nn::BatchNorm1d*>(named.module));
    map_momentum(dynamic_cast<nn::BatchNorm2d*>(named.module));
  }
}

}  // namespace

RunChanges::RunChanges(nn::Module& model, optim::Optimizer& optimizer)
    : model_(model), optimizer_(optimizer) {
  map_settings(model, [&](const std::string& name, double value) { return unchanged_[name] = value; });
}

StateDict RunChanges::state_dict() const {
  StateDict saved;
  map_settings(model_, [&](const std::string& name, double value) {
    const auto start = unchanged_.find(name);
    if (start == unchanged_.end() || start->second != value)
      saved["setting." + name] = optim::saved_number(value);
    return value;
  });

  // "member.I.NAME" says of the optimizer's parameter I which group it is in, and where it is in the model.
  std::unordered_map<const TensorImpl*, int64_t> in_model;
  for (const Parameter& p : model_.parameters()) in_model.emplace(&p.impl(), std::ssize(in_model));
  for (std::size_t i = 0; i < optimizer_.parameters().size(); ++i) {
    const Parameter& p = optimizer_.parameters()[i];
    const auto group = static_cast<int64_t>(optimizer_.group_of(i));
    if (group > 0 && in_model.contains(&p.impl()))
      saved[join("member.", i, '.', p.name)] = tensor({group, in_model[&p.impl()], p.position});
  }
  return saved;
}

void RunChanges::load_state_dict(const StateDict& saved) {
  add_groups(section(saved, "member."));
  const StateDict settings = section(saved, "setting.");
  map_settings(model_, [&](const std::string& name, double value) {
    if (!settings.contains(name)) return value;
    unchanged_.erase(name);
    return settings.at(name).item();
  });
}

void RunChanges::add_groups(const StateDict& members) {
  const Parameters in_model = model_.parameters();
  std::map<int64_t, Parameters> groups;
  for (std::size_t i = optimizer_.parameters().size();; ++i) {
    const StateDict member = section(members, join(i, '.'));
    if (member.empty()) break;
    const auto& [name, numbers] = *member.begin();
    const std::vector<int64_t> place = numbers.to_vector<int64_t>();
    if (place.size() != 3 || place[1] < 0 || place[1] >= std::ssize(in_model))
      fail("the saved optimizer has a parameter '", name, "' that this model lacks");
    // The optimizer's state is saved under the name that it was given. A bare tensor has none, and no role.
    const Parameter& own = in_model[place[1]];
    Parameter& added = groups[place[0]].emplace_back(name.empty() ? Parameter(own, "") : own);
    added.name = name;
    added.position = place[2];
  }
  for (const auto& [group, parameters] : groups) {
    if (std::cmp_equal(group, optimizer_.group_count())) optimizer_.add_param_group(parameters, "");
  }
}

}  // namespace gradus::train::detail
