// Checks fit's options and data, and compares what a batch used with what the model and the optimizer hold.
#include <gradus/train/fit_checks.hpp>

#include <gradus/data/fingerprint.hpp>

#include <algorithm>
#include <unordered_set>

namespace gradus::train::detail {
namespace {

std::unordered_set<const TensorImpl*> identities(const Parameters& parameters) {
  std::unordered_set<const TensorImpl*> found;
  for (const Parameter& p : parameters) found.insert(&p.impl());
  return found;
}

/// Only the model's parameters are saved, restored and shared between ranks.
void check_model_holds_all(const nn::Module& model, const optim::Optimizer& optimizer, const FitOptions& o) {
  if (o.checkpoint.empty() && o.patience == 0 && !o.keep_best && o.replicas == nullptr) return;
  const auto in_model = identities(model.parameters());
  for (const Parameter& p : optimizer.parameters()) {
    if (in_model.contains(&p.impl())) continue;
    fail(
        "fit: the optimizer has a parameter that is not the model's, "
        "which checkpoints, the best weights and other ranks would miss; make it a member");
  }
}

/// Whether `current` may have taken the place of `old`, which may have been named within a part of the model.
bool may_replace(const Parameter& current, const Parameter& old) {
  return old.name.empty() ? current.shape() == old.shape() : ('.' + current.name).ends_with('.' + old.name);
}

}  // namespace

void check_options(const nn::Module& model, const optim::Optimizer& optimizer, const FitOptions& options) {
  const auto check = [](const char* name, double value) { optim::non_negative.check("fit", name, value); };
  check("epochs", options.epochs);
  check("steps", options.steps);
  check("record_every", options.record_every);
  check("patience", options.patience);
  check("min_delta", options.min_delta);
  check("clip_norm", options.clip_norm);
  check("clip_value", options.clip_value);
  check("checkpoint_every", options.checkpoint_every);
  check("checkpoint_seconds", options.checkpoint_seconds);
  if (options.epochs == 0 && options.steps == 0 && options.patience == 0)
    fail("fit: set epochs, steps or patience");
  if (options.validation == nullptr &&
      (options.patience > 0 || options.keep_best || !options.metrics.empty())) {
    fail("fit: patience, keep_best and metrics need a validation loader");
  }
  if (options.checkpoint.empty() && (options.resume || options.checkpoint_every > 0))
    fail("fit: resume and checkpoint_every need a checkpoint path");
  if (options.schedule != nullptr && &options.schedule->optimizer() != &optimizer)
    fail("fit: the schedule belongs to another optimizer");
  if (options.replicas != nullptr && options.replicas->size() > 1 && optimizer.needs_closure()) {
    fail("fit: ", optimizer.name(), " can't train on several ranks; use a first-order optimizer");
  }
  check_model_holds_all(model, optimizer, options);
}

void check_schedule_interval(const FitOptions& options, int64_t steps_per_epoch, int64_t total_steps) {
  const optim::Schedule* schedule = options.schedule;
  if (schedule == nullptr || options.schedule_interval || schedule->steps() > 0 || steps_per_epoch < 2)
    return;
  constexpr double collapse = 1e-3;  // Of the highest rate so far, which a warm-up is still raising.
  // A curve that spans a short run comes near 0 in the first epoch too, but only in the run's second half.
  const int64_t last = total_steps > 0 ? std::min(steps_per_epoch, (total_steps - 1) / 2) : steps_per_epoch;
  double peak = 0;
  for (int64_t step = 0; step <= last; ++step) {
    const double factor = schedule->factor_at(step);
    peak = std::max(peak, factor);
    if (factor >= collapse * peak) continue;
    fail("fit: stepped after each batch, the schedule takes the rate below a thousandth by step ", step,
         " of the first epoch's ", steps_per_epoch,
         "; set .schedule_interval = train::Interval::epoch if it counts epochs, "
         "or train::Interval::step if this is meant");
  }
}

void check_same_data(const data::DataLoader& loader, Replicas& replicas) {
  if (replicas.size() == 1) return;
  StateDict first;
  if (replicas.rank() == 0) first["fingerprint"] = data::fingerprint(loader);
  replicas.broadcast(first);
  if (replicas.rank() != 0 && data::differs(loader, first.at("fingerprint")))
    fail("fit: this rank's data is not rank 0's; make and split it with the same seed on every rank");
}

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

}  // namespace gradus::train::detail
