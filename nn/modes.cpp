// Training and eval mode: the one that each module is in, and the one that the user chose for it.
#include <gradus/nn/modes.hpp>

#include <gradus/nn/walk.hpp>

namespace gradus::nn {
namespace {

using detail::ChosenMode;
using detail::ModuleState;
using detail::state_of;

/// Calls `f(state)` for the module and for all below it.
template <class F>
void for_each_state(const Module& root, F f) {
  detail::for_each_module(root, [&](std::string_view, const Module& module) { f(state_of(module)); });
}

template <class Predicate>
bool any_state(const Module& root, Predicate holds) {
  bool found = false;
  for_each_state(root, [&](const ModuleState& state) { found = found || holds(state); });
  return found;
}

void set_training(const Module& root, bool on) {
  for_each_state(root, [on](ModuleState& state) { state.training = on; });
}

}  // namespace

void Module::train(bool on) {
  // A train() that only takes back this module's own eval() is no choice of its own.
  const bool overrules_parent = !state_.training && state_.chosen != ChosenMode::eval;
  for_each_state(*this, [on](ModuleState& state) {
    state.training = on;
    if (on || state.chosen == ChosenMode::train) state.chosen = ChosenMode::none;
  });
  if (!on) state_.chosen = ChosenMode::eval;
  if (on && overrules_parent) state_.chosen = ChosenMode::train;
}

void begin_training(Module& model) {
  ModuleState& root = state_of(model);
  const bool stays_in_eval =
      root.chosen == ChosenMode::eval &&
      any_state(model, [](const ModuleState& state) { return state.chosen == ChosenMode::train; });
  if (!stays_in_eval) root.chosen = ChosenMode::none;
  set_training(model, !stays_in_eval);
  // Parents come first, so the innermost choice wins.
  detail::for_each_module(model, [](std::string_view, const Module& part) {
    const ChosenMode chosen = state_of(part).chosen;
    if (chosen != ChosenMode::none) set_training(part, chosen == ChosenMode::train);
  });
  if (!stays_in_eval) return;
  // What was left in eval mode on purpose must outlast a later eval() of the entire model, too.
  detail::for_each_module(model, [](std::string_view, const Module& part) {
    if (!any_state(part, [](const ModuleState& state) { return state.training; })) {
      state_of(part).chosen = ChosenMode::eval;
    }
  });
}

void end_training(Module& model) { set_training(model, false); }

EvalGuard::EvalGuard(Module& model) {
  for_each_state(model, [&](ModuleState& state) { was_training_.emplace_back(&state, state.training); });
  set_training(model, false);
}

EvalGuard::~EvalGuard() {
  for (const auto& [state, training] : was_training_) state->training = training;
}

}  // namespace gradus::nn
