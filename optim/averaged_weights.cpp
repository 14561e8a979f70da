#include <gradus/optim/averaged_weights.hpp>

#include <gradus/autograd/mode.hpp>
#include <gradus/optim/options.hpp>
#include <gradus/optim/state.hpp>
#include <gradus/optim/vectors.hpp>

namespace gradus::optim {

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
  if (applied_) fail("AveragedWeights: update() after apply(); call restore() before training goes on");
  if (averages_.empty()) {
    for (const Parameter& p : parameters_) averages_.push_back(p.detach().clone());
    return;
  }
  follow_parameters();
  for (std::size_t i = 0; i < averages_.size(); ++i) blend(averages_[i], parameters_[i], decay_);
}

void AveragedWeights::swap() {
  const NoGrad no_grad;
  follow_parameters();
  for (std::size_t i = 0; i < averages_.size(); ++i) {
    parameters_[i].copy_(std::exchange(averages_[i], parameters_[i].clone()));
  }
  applied_ = !applied_;
}

void AveragedWeights::apply() {
  if (!applied_ && !averages_.empty()) swap();
}

void AveragedWeights::restore() {
  if (applied_) swap();
}

StateDict AveragedWeights::state_dict() const {
  StateDict saved{{"started", saved_number(averages_.empty() ? 0 : 1)},
                  {"applied", saved_number(applied_ ? 1 : 0)}};
  const std::vector<std::string> names = saved_names(parameters_);
  for (std::size_t i = 0; i < averages_.size(); ++i) saved["weights." + names[i]] = averages_[i].clone();
  return saved;
}

void AveragedWeights::load_state_dict(const StateDict& saved) {
  StateReader reader("AveragedWeights", saved);
  const bool started = reader.count("started") > 0, applied = reader.count("applied") > 0;
  const std::vector<std::string> names = saved_names(parameters_);
  std::vector<Tensor> averages;
  for (std::size_t i = 0; started && i < parameters_.size(); ++i) {
    averages.push_back(reader.tensor("weights." + names[i], parameters_[i].shape()));
  }
  reader.finish();
  for (Tensor& average : averages) average = average.detach().clone();
  averages_ = std::move(averages);
  applied_ = applied && started;
}

}  // namespace gradus::optim
