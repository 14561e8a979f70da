// The schedule that lowers the rate when a metric stops improving.
#include <gradus/optim/schedules/schedule.hpp>

#include <algorithm>
#include <cmath>

namespace gradus::optim {

ReduceLROnPlateau::ReduceLROnPlateau(Optimizer& optimizer, const PlateauOptions& options)
    : Schedule(optimizer), options_(options), best_(options.mode == Goal::min ? HUGE_VAL : -HUGE_VAL) {
  constexpr std::string_view owner = "ReduceLROnPlateau";
  fraction.check(owner, "factor", options.factor);
  non_negative.check(owner, "patience", options.patience);
  non_negative.check(owner, "threshold", options.threshold);
  non_negative.check(owner, "cooldown", options.cooldown);
  non_negative.check(owner, "min_lr", options.min_lr);
  non_negative.check(owner, "eps", options.eps);
  follow(Curve());
}

bool ReduceLROnPlateau::improves(double metric) const {
  const bool relative = options_.threshold_mode == Threshold::rel && std::isfinite(best_);
  const double margin = options_.threshold * (relative ? std::abs(best_) : 1);
  return options_.mode == Goal::min ? metric < best_ - margin : metric > best_ + margin;
}

void ReduceLROnPlateau::step(double metric) {
  Schedule::step();
  ++bad_steps_;
  if (improves(metric)) {
    best_ = metric;
    bad_steps_ = 0;
  }
  if (cooldown_left_ > 0) {
    --cooldown_left_;
    bad_steps_ = 0;
  }
  if (bad_steps_ <= options_.patience) return;
  for (std::size_t group = 0; group < optimizer().group_count(); ++group) {
    const double lr = nonzero_lr(group), reduced = std::max(lr * options_.factor, options_.min_lr);
    if (lr - reduced > options_.eps) write_lr(group, reduced);
  }
  cooldown_left_ = options_.cooldown;
  bad_steps_ = 0;
}

void ReduceLROnPlateau::step() { fail("ReduceLROnPlateau: step() needs the metric: step(validation_loss)"); }

StateDict ReduceLROnPlateau::state_dict() const {
  StateDict saved = Schedule::state_dict();
  saved["best"] = saved_number(best_);
  saved["bad_steps"] = saved_number(bad_steps_);
  saved["cooldown_left"] = saved_number(cooldown_left_);
  return saved;
}

void ReduceLROnPlateau::load_state_dict(const StateDict& saved) {
  StateReader reader("ReduceLROnPlateau", saved);
  const double best = reader.number("best");
  const int64_t bad_steps = reader.count("bad_steps"), cooldown_left = reader.count("cooldown_left");
  reader.check();
  Schedule::load_state_dict(reader.unread());
  best_ = best;
  bad_steps_ = bad_steps;
  cooldown_left_ = cooldown_left;
}

}  // namespace gradus::optim
