// Checks fit's options against each other, the model and the schedule.
#include <gradus/train/fit_checks.hpp>

#include <gradus/data/fingerprint.hpp>

#include <algorithm>

namespace gradus::train::detail {
namespace {

/// Only the model's parameters are saved, restored and shared between ranks.
void check_model_holds_all(const nn::Module& model, const optim::Optimizer& optimizer, const FitOptions& o) {
  if (o.checkpoint.empty() && o.patience == 0 && !o.keep_best && o.replicas == nullptr) return;
  Parameters both = model.parameters();
  const std::size_t in_model = both.size();
  both.insert(both.end(), optimizer.parameters().begin(), optimizer.parameters().end());
  if (distinct(both).size() > in_model) {
    fail(
        "fit: the optimizer has a parameter that is not the model's, "
        "which checkpoints, the best weights and other ranks would miss; make it a member");
  }
}

}  // namespace

void check_options(const nn::Module& model, const optim::Optimizer& optimizer, const FitOptions& options) {
  const auto check = [](const char* name, auto value) {
    optim::non_negative.check("fit", name, static_cast<double>(value));
  };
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

}  // namespace gradus::train::detail
