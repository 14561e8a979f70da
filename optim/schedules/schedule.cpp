// Learning-rate schedules: curves that multiply the rates of an optimizer.
#include <gradus/optim/schedules/schedule.hpp>

#include <algorithm>
#include <utility>

namespace gradus::optim {
namespace {

void write_momentum(Optimizer& optimizer, std::size_t group, double momentum) {
  for (const std::string_view option : {"beta1", "momentum", "beta"}) {
    if (optimizer.has_option(option)) return optimizer.set_option(option, momentum, group);
  }
}

}  // namespace

void Schedule::follow(Curve curve, Start start) {
  Optimizer& optimizer = *optimizer_;
  curve_ = std::move(curve);
  // A schedule that has not stepped yet is not an earlier one: it runs beside this one.
  const bool follows_another = std::exchange(optimizer.was_scheduled_, false);
  for (std::size_t group = 0; follows_another && group < optimizer.group_count(); ++group) {
    rate_of(group).factors.clear();
    if (start == Start::initial_rate || optimizer.lr(group) == 0)
      write_lr(group, optimizer.initial_lr(group));
  }
  write_rates();
}

Schedule::Schedule(Optimizer& optimizer, const std::vector<Schedule>& parts,
                   const std::vector<int64_t>& milestones)
    : optimizer_(&optimizer) {
  if (parts.size() != milestones.size() + 1) {
    fail("SequentialLR: expected one milestone fewer than schedules, got ", milestones.size(), " for ",
         parts.size());
  }
  std::vector<int64_t> starts{0};
  for (const int64_t milestone : milestones) {
    if (milestone < starts.back())
      fail("SequentialLR: the milestones must rise from 0, got ", milestone, " after ", starts.back());
    starts.push_back(milestone);
  }
  std::vector<Curve> curves;
  for (const Schedule& part : parts) {
    if (part.optimizer_ != optimizer_)
      fail("SequentialLR: schedule ", curves.size(), " belongs to another optimizer");
    if (!part.curve_)
      fail("SequentialLR: schedule ", curves.size(), " follows a metric, and can't be a part");
    curves.push_back(part.curve_);
  }
  curve_ = [curves, starts](int64_t step, double base) {
    const auto part = std::ranges::upper_bound(starts, step) - starts.begin() - 1;
    return curves[part](step - starts[part], base);
  };
  // Making the parts has changed the rates. Only the factors of schedules that run beside this one stay.
  const bool follows_another = std::exchange(optimizer.was_scheduled_, false);
  for (std::size_t group = 0; group < optimizer.group_count(); ++group) {
    if (follows_another) rate_of(group).factors.clear();
    for (const Schedule& part : parts) part.forget_factor(group);
    double lr = optimizer.initial_lr(group);
    for (const ScheduledRate::Factor& factor : rate_of(group).factors)
      lr *= factor.value > 0 ? factor.value : 1;
    write_lr(group, lr);
  }
  write_rates();
}

void Schedule::write_lr(std::size_t group, double lr) const {
  non_negative.check("schedule", "the rate", lr);
  ScheduledRate& rate = rate_of(group);
  const bool held_at_zero = std::ranges::count(rate.factors, 0.0, &ScheduledRate::Factor::value) > 0;
  rate.nonzero = lr;
  optimizer_->lr_field(group) = held_at_zero ? 0 : lr;
}

Schedule::Track Schedule::new_track(std::size_t group) const {
  const double base = optimizer_->initial_lr(group);
  return {.base = base, .value = base, .written = base};
}

void Schedule::forget_factor(std::size_t group) const {
  std::erase_if(rate_of(group).factors,
                [&](const ScheduledRate::Factor& factor) { return factor.schedule == id_; });
}

void Schedule::publish_factor(std::size_t group) const {
  forget_factor(group);
  rate_of(group).factors.push_back({id_, tracks_[group].value / tracks_[group].nonzero_base()});
}

void Schedule::write_rates() {
  if (!curve_) return;
  for (std::size_t group = 0; group < optimizer_->group_count(); ++group) {
    if (group == tracks_.size()) tracks_.push_back(new_track(group));
    Track& track = tracks_[group];
    if (track.base == 0 && optimizer_->initial_lr(group) > 0)
      track = new_track(group);  // Its first real rate.
    const Point point = curve_(steps_, track.base);
    non_negative.check("schedule", "the rate", point.lr);
    if (nonzero_lr(group) != track.written) track.scale = nonzero_lr(group) / track.nonzero_value();
    track.value = point.lr;
    track.written = track.nonzero_value() * track.scale;
    publish_factor(group);
    write_lr(group, track.written);
    if (point.momentum) write_momentum(*optimizer_, group, *point.momentum);
  }
}

double Schedule::factor_at(int64_t step) const {
  if (!curve_) return 1;
  const double base = tracks_[0].nonzero_base();
  return curve_(step, base).lr / base;
}

void Schedule::step() {
  ++steps_;
  optimizer_->was_scheduled_ = true;
  write_rates();
}

void Schedule::step(double /*metric*/) {
  fail("schedule: only ReduceLROnPlateau takes a metric; call step()");
}

StateDict Schedule::state_dict() const {
  StateDict saved{{"steps", saved_number(steps_)}};
  for (std::size_t group = 0; group < optimizer_->group_count(); ++group) {
    const Track track = group < tracks_.size() ? tracks_[group] : new_track(group);
    const auto save = [&](const char* name, double value) {
      saved[join("group.", group, '.', name)] = saved_number(value);
    };
    save("lr", optimizer_->lr(group));
    save("nonzero_lr", nonzero_lr(group));
    save("base", track.base);
    save("value", track.value);
    save("scale", track.scale);
    save("written", track.written);
  }
  return saved;
}

void Schedule::load_state_dict(const StateDict& saved) {
  StateReader reader("schedule", saved);
  const int64_t steps = reader.count("steps");
  std::vector<Track> tracks;
  std::vector<double> lrs, nonzero_lrs;
  for (std::size_t group = 0; group < optimizer_->group_count(); ++group) {
    const auto read = [&](const char* name) {
      const double value = reader.number(join("group.", group, '.', name));
      non_negative.check("schedule", name, value);
      return value;
    };
    lrs.push_back(read("lr"));
    Track track{.base = read("base"), .scale = read("scale"), .written = read("written")};
    if (saved.contains("group.0.value")) {
      track.value = read("value");
      nonzero_lrs.push_back(read("nonzero_lr"));
    } else {  // Saved by gradus 0.1.
      track.value = curve_ ? curve_(steps, track.base).lr : track.base;
      if (track.value == 0) track.written = track.nonzero_value() * track.scale;
      nonzero_lrs.push_back(lrs.back() > 0 ? lrs.back() : track.written);
    }
    tracks.push_back(track);
  }
  reader.finish();
  steps_ = steps;
  tracks_ = std::move(tracks);
  for (std::size_t group = 0; group < lrs.size(); ++group) {
    optimizer_->lr_field(group) = lrs[group];
    rate_of(group).nonzero = nonzero_lrs[group];
    if (!curve_) continue;
    publish_factor(group);
    if (const auto momentum = curve_(steps_, tracks_[group].base).momentum)
      write_momentum(*optimizer_, group, *momentum);
  }
}

}  // namespace gradus::optim
