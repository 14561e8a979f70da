// Learning-rate schedules: curves that multiply the rates of an optimizer.
#include <gradus/optim/schedules/schedule.hpp>

#include <algorithm>

namespace gradus::optim {
namespace {

void write_momentum(Optimizer& optimizer, std::size_t group, double momentum) {
  for (const std::string_view option : {"beta1", "momentum", "beta"}) {
    if (optimizer.has_option(option)) return optimizer.set_option(option, momentum, group);
  }
}

}  // namespace

Schedule::Schedule(Optimizer& optimizer, Curve curve, Start start)
    : optimizer_(&optimizer), curve_(std::move(curve)) {
  // A schedule that has not stepped yet is not an earlier one: it runs beside this one.
  const bool follows_another = std::exchange(optimizer.was_scheduled_, false);
  for (std::size_t group = 0; follows_another && group < optimizer.group_count(); ++group) {
    if (start == Start::initial_rate || optimizer.lr(group) == 0)
      write_lr(group, optimizer.initial_lr(group));
  }
  follow_curve();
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
  // Making the parts has changed the rates.
  for (std::size_t group = 0; group < optimizer.group_count(); ++group)
    write_lr(group, optimizer.initial_lr(group));
  follow_curve();
}

void Schedule::write_lr(std::size_t group, double lr) const {
  non_negative.check("schedule", "the rate", lr);
  optimizer_->lr_field(group) = lr;
}

Schedule::Track Schedule::new_track(std::size_t group) const {
  return {.base = optimizer_->initial_lr(group), .written = optimizer_->initial_lr(group)};
}

void Schedule::follow_curve() {
  if (!curve_) return;
  for (std::size_t group = 0; group < optimizer_->group_count(); ++group) {
    const double current = optimizer_->lr(group);
    if (group == tracks_.size()) tracks_.push_back(new_track(group));
    Track& track = tracks_[group];
    if (current != track.written && track.written > 0) track.scale *= current / track.written;
    const Point point = curve_(steps_, track.base);
    write_lr(group, point.lr * track.scale);
    track.written = point.lr * track.scale;
    if (point.momentum) write_momentum(*optimizer_, group, *point.momentum);
  }
}

double Schedule::factor_at(int64_t step) const {
  if (!curve_) return 1;
  const double base = tracks_[0].base > 0 ? tracks_[0].base : 1;
  return curve_(step, base).lr / base;
}

void Schedule::step() {
  ++steps_;
  optimizer_->was_scheduled_ = true;
  follow_curve();
}

void Schedule::step(double /*metric*/) {
  fail("schedule: only ReduceLROnPlateau takes a metric; call step()");
}

StateDict Schedule::state_dict() const {
  StateDict saved{{"steps", saved_number(static_cast<double>(steps_))}};
  for (std::size_t group = 0; group < optimizer_->group_count(); ++group) {
    const double lr = optimizer_->lr(group);
    const Track track = group < tracks_.size() ? tracks_[group] : new_track(group);
    saved[join("group.", group, ".lr")] = saved_number(lr);
    saved[join("group.", group, ".base")] = saved_number(track.base);
    saved[join("group.", group, ".scale")] = saved_number(track.scale);
    saved[join("group.", group, ".written")] = saved_number(track.written);
  }
  return saved;
}

void Schedule::load_state_dict(const StateDict& saved) {
  StateReader reader("schedule", saved);
  const int64_t steps = reader.count("steps");
  std::vector<Track> tracks;
  std::vector<double> lrs;
  for (std::size_t group = 0; group < optimizer_->group_count(); ++group) {
    const auto read = [&](const char* name) {
      const double value = reader.number(join("group.", group, '.', name));
      non_negative.check("schedule", name, value);
      return value;
    };
    lrs.push_back(read("lr"));
    tracks.push_back({read("base"), read("scale"), read("written")});
  }
  reader.finish();
  steps_ = steps;
  tracks_ = std::move(tracks);
  for (std::size_t group = 0; group < lrs.size(); ++group) {
    write_lr(group, lrs[group]);
    const auto momentum = curve_ ? curve_(steps_, tracks_[group].base).momentum : std::nullopt;
    if (momentum) write_momentum(*optimizer_, group, *momentum);
  }
}

}  // namespace gradus::optim
