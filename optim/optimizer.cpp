// The optimizers' base classes: parameter groups, options, the step, saving and loading.
#include <gradus/optim/optimizer.hpp>

#include <gradus/autograd/mode.hpp>
#include <gradus/autograd/node.hpp>
#include <gradus/autograd/profiler/profiler.hpp>

#include <algorithm>
#include <set>

namespace gradus::optim {
namespace {

constexpr std::string_view algorithm_prefix = "algorithm.";
constexpr double state_version = 2;  // Saved under that prefix and the algorithm's name.

std::string group_prefix(std::size_t group) { return join("group.", group, '.'); }

std::string label_of(const Parameter& parameter, std::size_t index) {
  return parameter.name.empty() ? join("parameter ", index) : join("parameter '", parameter.name, "'");
}

void check_trainable(std::string_view owner, const Parameters& parameters) {
  if (parameters.empty()) fail(owner, ": the list of parameters is empty");
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const Parameter& p = parameters[i];
    if (!p.defined()) fail(owner, ": ", label_of(p, i), " is undefined");
    if (!is_real(p.dtype())) fail(owner, ": ", label_of(p, i), " must be f32 or f64, got ", p.dtype());
    if (!p.is_leaf()) {
      fail(owner, ": ", label_of(p, i),
           " is the result of an op and gets no gradient; use .detach().requires_grad_()");
    }
  }
}

/// Whether the model has let go of a parameter, and left it to the optimizer's list.
bool is_orphan(const Slot& slot) { return slot.in_model && slot.parameter->impl().unique(); }

/// Whether a later group seems to have brought an orphan's replacement: a parameter that is yet to step, and
/// that joined after the orphan had stepped or has the same name.
bool is_succeeded(const Slot& orphan, std::span<const Slot> slots) {
  return std::ranges::any_of(slots, [&](const Slot& other) {
    return other.group > orphan.group && other.state.step == 0 && !is_orphan(other) &&
           (orphan.state.step > 0 || orphan.parameter->name.ends_with(other.parameter->name));
  });
}

}  // namespace

void HeadFinder::add(const Parameter& parameter) {
  is_tied_ = is_tied_ || parameter.is_tied_head;
  // Positions from separate modules repeat, and say nothing about their order.
  if (parameter.position >= 0 && !positions_.insert(parameter.position).second) is_one_model_ = false;
  if (parameter.role != Role::matrix) return;
  last_listed_ = &parameter.impl();
  if (parameter.position < 0) is_one_model_ = false;
  if (parameter.position > last_position_) {
    last_position_ = parameter.position;
    last_in_model_ = last_listed_;
  }
}

const TensorImpl* HeadFinder::get() const {
  if (is_tied_) return nullptr;
  return is_one_model_ ? last_in_model_ : last_listed_;
}

void Optimizer::zero_grad() {
  for (const Slot& slot : slots_) {
    if (autograd::Node* leaf = slot.parameter->impl().node) leaf->grad = {};
  }
}

void Optimizer::step() {
  if (needs_closure())
    fail(name_, ": step() needs a function that computes the loss: step([&] { return loss; })");
  const Profiler::Scope timed("optimizer.step");
  const NoGrad no_grad;
  std::size_t count = 0;
  bool has_orphan = false;
  for (Slot& slot : slots_) {
    const autograd::Node* leaf = slot.parameter->impl().node;
    if (leaf != nullptr && leaf->grad.defined()) active_[count++] = &slot;
    if (is_orphan(slot)) has_orphan = true;
  }
  if (count == 0 || has_orphan) [[unlikely]]
    check_step(count > 0);

  const ActiveSlots active(active_.data(), count);
  for (Slot* slot : active) {
    if (slot->dtype != slot->parameter->dtype() || slot->shape != slot->parameter->shape()) lay_out(*slot);
    ++slot->state.step;
  }
  update_all(active);
}

bool Optimizer::has_gradient() const {
  return std::ranges::any_of(parameters_, [](const Tensor& p) { return p.grad().defined(); });
}

bool Optimizer::is_frozen() const {
  // A tensor has a node once it has required a gradient.
  return std::ranges::none_of(parameters_, [](const Tensor& p) { return p.requires_grad(); }) &&
         std::ranges::any_of(parameters_, [](const Tensor& p) { return p.impl().node != nullptr; });
}

void Optimizer::check_step(bool has_gradient) {
  const bool model_exists =
      std::ranges::any_of(slots_, [](const Slot& slot) { return slot.in_model && !is_orphan(slot); });
  for (Slot& slot : slots_) {
    if (!is_orphan(slot)) continue;
    if (model_exists && !is_succeeded(slot, slots_)) {
      fail(name_, ": parameter '", slot.parameter->name,
           "' was replaced or removed after the optimizer was made, so its replacement would never train; "
           "make the optimizer after changing the model, or add the new parameters with add_param_group()");
    }
    slot.in_model = false;
  }
  if (has_gradient || is_frozen()) return;
  fail(name_, ": no parameter has a gradient. Was backward() left out, or zero_grad() called after it? ",
       "Is this another model's optimizer, were the parameters replaced after it was made, ",
       "or do they lack requires_grad_()?");
}

Tensor Optimizer::step(const Closure& closure) {
  Tensor loss = evaluate(closure);
  step();
  return loss;
}

Tensor Optimizer::call(const Closure& closure) {
  if (!closure) fail(name_, ": the closure is empty");
  zero_grad();
  const GradMode recording(true);
  Tensor loss = closure();
  if (!loss.defined()) fail(name_, ": the closure must return the loss, got an undefined tensor");
  if (loss.numel() != 1) fail(name_, ": the closure must return one number, got shape ", loss.shape());
  return loss;
}

Tensor Optimizer::evaluate(const Closure& closure) {
  const Tensor loss = call(closure);
  const bool differentiated = (loss.requires_grad() && loss.node()->spent) || has_gradient();
  if (!differentiated && (loss.requires_grad() || !is_frozen())) loss.backward();
  return loss.detach();
}

void Optimizer::lay_out(Slot& slot) const {
  if (slot.shape != slot.parameter->shape()) slot.state = {};
  slot.state.conform(layout_of(slot), *slot.parameter);
  slot.dtype = slot.parameter->dtype();
  slot.shape = slot.parameter->shape();
}

const State& Optimizer::state(const Tensor& parameter) const {
  const auto found = parameter.defined() ? slot_of_.find(&parameter.impl()) : slot_of_.end();
  if (found == slot_of_.end()) fail(name_, ": state() was given a tensor that is not one of the parameters");
  return slots_[found->second].state;
}

void Optimizer::add_group(const Parameters& parameters, const std::function<void()>& set_options) {
  check_trainable(name_, parameters);
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (slot_of_.contains(&parameters[i].impl()))
      fail(name_, ": ", label_of(parameters[i], i), " is in another group");
  }

  const std::size_t group = group_count();
  resize_options(group + 1);
  groups_.push_back({slots_.size()});
  try {
    if (group > 0 && needs_closure()) fail(name_, ": all parameters must be in one group");
    if (!has_option("lr")) fail(name_, ": the options' members() must call visit(\"lr\", lr)");
    if (group > 0) lr_field(group) = initial_lr(0);
    change_options(group, group + 1, set_options);
  } catch (...) {
    resize_options(group);
    groups_.pop_back();
    throw;
  }
  set_lr(lr_field(group), group);

  const TensorImpl* old_head = head_.get();
  const std::size_t old_capacity = parameters_.capacity();
  for (const Parameter& parameter : distinct(parameters)) {
    slot_of_[&parameter.impl()] = slots_.size();
    parameters_.push_back(parameter);
    slots_.push_back({.parameter = &parameters_.back(), .group = group, .in_model = !parameter.name.empty()});
    head_.add(parameter);
  }
  if (parameters_.capacity() != old_capacity) {  // The list has moved.
    for (std::size_t i = 0; i < slots_.size(); ++i) slots_[i].parameter = &parameters_[i];
  }
  active_.resize(slots_.size());
  for (const TensorImpl* head : {old_head, head_.get()}) {
    if (head != nullptr) slots_[slot_of_.at(head)].dtype.reset();  // It may need other state now.
  }
}

void Optimizer::add_param_group(const Parameters& parameters, const std::string& changes) {
  add_group(parameters, [&] { parse_into(group_count() - 1, changes); });
}

void Optimizer::check_group(std::size_t group) const {
  if (group >= group_count()) fail(name_, ": there is no group ", group, "; there are ", group_count());
}

// The two virtual functions hand out the options for reading and for writing alike.
Visitor Optimizer::options_of(std::size_t group) const {
  check_group(group);
  Visitor visitor;
  const_cast<Optimizer*>(this)->visit_options(group, visitor);
  return visitor;
}

double Optimizer::lr(std::size_t group) const {
  check_group(group);
  return const_cast<Optimizer*>(this)->lr_field(group);
}

double Optimizer::initial_lr(std::size_t group) const {
  check_group(group);
  return groups_[group].rate.initial;
}

void Optimizer::set_lr(double lr) {
  for (std::size_t group = 0; group < group_count(); ++group) set_lr(lr, group);
}

void Optimizer::set_lr(double lr, std::size_t group) {
  check_group(group);
  non_negative.check(name_, "lr", lr);
  if (lr == 0 && lr_field(group) == 0) return;  // Scaling the 0 of a warm-up must not end the warm-up.
  lr_field(group) = lr;
  groups_[group].rate = {lr, lr};
}

void Optimizer::change_options(std::size_t first, std::size_t end, const std::function<void()>& change) {
  pool::Vector<std::pair<Option, double>> before;
  pool::Vector<double> lrs;
  for (std::size_t group = first; group < end; ++group) {
    for (const Option& option : options_of(group).options) before.emplace_back(option, option.get());
    lrs.push_back(lr_field(group));
  }
  try {
    change();
    for (const auto& entry : before) entry.first.set(name_, entry.first.get());
    for (std::size_t group = first; group < end; ++group) {
      non_negative.check(name_, "lr", lr_field(group));
      check_combination(group);
    }
  } catch (...) {
    for (const auto& [option, value] : before) option.write(value);
    throw;
  }
  for (std::size_t group = first; group < end; ++group) {
    if (const double lr = lr_field(group); lr != lrs[group - first]) groups_[group].rate = {lr, lr};
  }
  for (std::size_t i = groups_[first].first_slot; i < slots_.size() && slots_[i].group < end; ++i)
    slots_[i].dtype.reset();
}

bool Optimizer::has_option(std::string_view option) const {
  return std::ranges::any_of(options_of(0).options, [&](const Option& own) { return own.name == option; });
}

double Optimizer::option(std::string_view option, std::size_t group) const {
  return options_of(group).find(name_, option).get();
}

void Optimizer::set_option(std::string_view option, double value, std::size_t group) {
  const auto change = [&] { options_of(group).find(name_, option).set(name_, value); };
  change_options(group, group + 1, std::cref(change));
}

void Optimizer::parse_into(std::size_t group, std::string_view changes) {
  const Visitor visitor = options_of(group);
  std::set<std::string_view> given;
  for (const auto& [key, text] : split_assignments(name_, changes)) {
    const Option& option = visitor.find(name_, key);
    if (!given.insert(key).second) fail(name_, ": ", key, " is given twice");
    option.set(name_, option.parse(name_, text));
  }
}

void Optimizer::configure(std::string_view changes, std::size_t group) {
  change_options(group, group + 1, [&] { parse_into(group, changes); });
}

std::string Optimizer::settings(std::size_t group) const {
  std::string text;
  for (const Option& option : options_of(group).options) {
    text += join(text.empty() ? "" : ",", option.name, '=', option.text());
  }
  return text;
}

StateDict Optimizer::state_dict() const {
  StateDict saved{{join(algorithm_prefix, name_), saved_number(state_version)}};
  for (std::size_t group = 0; group < group_count(); ++group) {
    const std::string prefix = group_prefix(group);
    for (const Option& option : options_of(group).options)
      saved[prefix + option.name] = saved_number(option.get());
    saved[prefix + "initial_lr"] = saved_number(initial_lr(group));
  }
  const std::vector<std::string> names = saved_names(parameters_);
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    const std::string prefix = join("state.", names[i], '.');
    Slot slot = slots_[i];
    if (slot.state.step > 0) lay_out(slot);  // An option may have changed since the last step.
    saved[prefix + "step"] = saved_number(slot.state.step);
    if (slot.state.step > 0) slot.state.save(saved, prefix);
  }
  return saved;
}

void Optimizer::load_state_dict(const StateDict& saved) {
  const std::string marker = join(algorithm_prefix, name_);
  const auto algorithm = saved.lower_bound(std::string(algorithm_prefix));
  if (algorithm != saved.end() && algorithm->first.starts_with(algorithm_prefix) &&
      algorithm->first != marker) {
    fail(name_, ": the saved state is that of ", algorithm->first.substr(algorithm_prefix.size()));
  }
  StateReader reader(std::string(name_), saved);
  const bool is_version_1 = reader.number(marker) == 1;
  std::vector<std::pair<Option, double>> options;
  std::vector<double> initial_lrs;
  for (std::size_t group = 0; group < group_count(); ++group) {
    const std::string prefix = group_prefix(group);
    for (const Option& option : options_of(group).options) {
      options.emplace_back(option, reader.number(prefix + option.name));
    }
    initial_lrs.push_back(reader.number(prefix + "initial_lr"));
  }
  reader.check();

  // The options decide the layout, so they come first, and go back if the rest doesn't fit.
  std::vector<Slot> loaded;
  change_options(0, group_count(), [&] {
    for (const auto& [option, value] : options) option.set(name_, value);
    for (const double lr : initial_lrs) non_negative.check(name_, "initial_lr", lr);
    const std::vector<std::string> names = saved_names(parameters_);
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      const std::string prefix = join("state.", names[i], '.');
      Slot slot{.parameter = slots_[i].parameter,
                .group = slots_[i].group,
                .shape = parameters_[i].shape(),
                .in_model = slots_[i].in_model};
      const Layout layout = layout_of(slot);
      if (is_version_1) upgrade_state(name_, layout, reader.unread(), prefix);
      slot.state.step = reader.count(prefix + "step");
      if (slot.state.step > 0) slot.state.load(layout, *slot.parameter, reader, prefix);
      loaded.push_back(std::move(slot));
    }
    reader.finish();
  });
  slots_ = std::move(loaded);
  for (std::size_t group = 0; group < group_count(); ++group)
    groups_[group].rate.initial = initial_lrs[group];
  was_scheduled_ = true;
}

}  // namespace gradus::optim
