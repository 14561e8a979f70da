#pragma once

#include <gradus/gradus.hpp>

namespace gradus::test {

/// 45 rows of a smooth function of three inputs.
inline data::TensorDataset small_rows(std::uint64_t seed, DType dtype = DType::f32) {
  Generator random(seed);
  const Tensor x = randn({45, 3}, random, dtype);
  return {x, sum(sin(x), {1}, true)};
}

/// All the weights and buffers, in one vector.
inline Tensor all_state(const nn::Module& model) {
  std::vector<Tensor> parts;
  for (const auto& entry : model.state_dict()) parts.push_back(entry.second.to(DType::f64).reshape({-1}));
  return cat(parts).clone();
}

/// A run with everything that has state: dropout, BatchNorm, a shuffling loader, a schedule and averaged
/// weights.
struct SmallRun {
  explicit SmallRun(const std::string& spec = "adam:lr=0.01", std::uint64_t seed = 0)
      : model(network(seed)), optimizer(optim::make(spec, model.parameters())) {}

  static nn::Sequential network(std::uint64_t seed) {
    manual_seed(seed);
    return nn::Sequential{nn::Linear(3, 4), nn::BatchNorm1d(4), nn::Tanh(), nn::Dropout(0.2),
                          nn::Linear(4, 1)};
  }

  [[nodiscard]] train::Parts parts() { return {&model, optimizer.get(), &schedule, &loader, &average}; }
  train::History fit(train::FitOptions options) {
    options.validation = &validation;
    options.schedule = &schedule;
    options.averaged_weights = &average;
    return train::fit(model, *optimizer, loader, nn::MSELoss(), options);
  }
  /// The loop as a user would write it.
  void step() {
    const data::Batch batch = loader.next();
    optimizer->step([&] { return mse_loss(model(batch.inputs), batch.targets); });
    schedule.step();
    average.update();
  }

  nn::Sequential model;
  std::unique_ptr<optim::Optimizer> optimizer;
  optim::CosineAnnealingLR schedule{*optimizer, 40};
  optim::AveragedWeights average{model.parameters(), {.decay = 0.5}};
  data::DataLoader loader{small_rows(1), {.batch_size = 10, .shuffle = true}};
  data::DataLoader validation{small_rows(2), {.batch_size = 16}};
};

}  // namespace gradus::test
