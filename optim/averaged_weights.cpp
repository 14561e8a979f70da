// An exponential moving average of a model's weights.
#include <gradus/optim/averaged_weights.hpp>

#include <gradus/autograd/mode.hpp>
#include <gradus/optim/options.hpp>
#include <gradus/optim/state.hpp>
#include <gradus/optim/vectors.hpp>

#include <algorithm>

namespace gradus::optim {
namespace {

double warmed_up(double decay, int64_t updates) {
  constexpr double quick_decay = 0.9;  // Up to this, the first weights are forgotten within a few steps.
  const auto t = static_cast<double>(updates);
  return decay <= quick_decay ? decay : std::min(decay, (1 + t) / (10 + t));
}

}  // namespace

AveragedWeights::AveragedWeights(const Parameters& parameters, const AveragedWeightsOptions& options)
    : parameters_(distinct(parameters)), decay_(options.decay) {
  unit_interval.check("AveragedWeights", "decay", decay_);
  for (const Parameter& p : parameters_) {
    if (!is_real(p.dtype())) fail("AveragedWeights: expected f32 or f64 parameters, got ", p.dtype());
  }
}

void AveragedWeights::follow_parameters() {
  for (std::size_t i = 0; i < averages_.size(); ++i) {
    const Tensor& p = parameters_[i];
    averages_[i] = averages_[i].shape() == p.shape() ? averages_[i].to(p.dtype()) : p.detach().clone();
  }
}

void AveragedWeights::update() {
  if (!held_.empty()) fail("AveragedWeights: update() after apply(); call restore() before training goes on");
  follow_parameters();
  for (std::size_t i = 0; i < averages_.size(); ++i)
    blend(averages_[i], parameters_[i], warmed_up(decay_, updates_));
  if (averages_.empty()) {
    for (const Parameter& p : parameters_) averages_.push_back(p.detach().clone());
  }
  ++updates_;
}

void AveragedWeights::apply() {
  if (!held_.empty()) return;
  const NoGrad no_grad;
  follow_parameters();
  for (std::size_t i = 0; i < averages_.size(); ++i) {
    held_.push_back(parameters_[i].clone());
    parameters_[i].copy_(averages_[i]);
  }
}

void AveragedWeights::restore() {
  const NoGrad no_grad;
  follow_parameters();
  for (std::size_t i = 0; i < held_.size(); ++i) {
    const Tensor& p = parameters_[i];
    if (held_[i].shape() == p.shape() && has_same_values(p, averages_[i])) {
      p.copy_(held_[i].to(p.dtype()));
    } else {
      averages_[i].copy_(p);
    }
  }
  held_.clear();
}

StateDict AveragedWeights::state_dict() const {
  StateDict saved{{"started", saved_number(averages_.empty() ? 0 : 1)},
                  {"updates", saved_number(updates_)},
                  {"applied", saved_number(held_.empty() ? 0 : 1)}};
  const std::vector<std::string> names = saved_names(parameters_);
  for (std::size_t i = 0; i < averages_.size(); ++i) saved["weights." + names[i]] = averages_[i].clone();
  for (std::size_t i = 0; i < held_.size(); ++i) saved["held." + names[i]] = held_[i].clone();
  return saved;
}

void AveragedWeights::load_state_dict(const StateDict& saved) {
  StateReader reader("AveragedWeights", saved);
  const std::vector<std::string> names = saved_names(parameters_);
  const auto read = [&](const char* prefix, bool present) {
    std::vector<Tensor> tensors;
    for (std::size_t i = 0; present && i < parameters_.size(); ++i) {
      const Tensor value = reader.tensor(prefix + names[i], parameters_[i].shape());
      if (value.defined()) tensors.push_back(value.detach().clone());
    }
    return tensors;
  };
  const bool started = reader.count("started") > 0, applied = reader.count("applied") > 0;
  // gradus 0.1 saved no count and had no warm-up: an average that it started goes on at the full decay.
  constexpr int64_t past_warm_up = int64_t{1} << 52;
  const int64_t updates = saved.contains("updates") ? reader.count("updates") : started ? past_warm_up : 0;
  std::vector<Tensor> averages = read("weights.", started), held = read("held.", started && applied);
  reader.finish();
  averages_ = std::move(averages);
  held_ = std::move(held);
  updates_ = updates;
}

}  // namespace gradus::optim
