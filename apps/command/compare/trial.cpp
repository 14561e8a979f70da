// Trains one network within a budget.

#include <gradus/apps/command/compare/trial.hpp>

#include <algorithm>

namespace gradus::apps::compare {
namespace {

constexpr int64_t curve_points = 50, evaluation_batch = 1024;

/// A fifth of the rows for each of the two held-out parts, but no more than it takes to measure a loss.
std::vector<double> part_fractions(std::size_t rows) {
  const double held_out = std::min(0.2, 5000 / static_cast<double>(rows));
  return {1 - 2 * held_out, held_out, held_out};
}

/// A warm-up over the first twentieth, then a cosine. Methods that size their own steps get no decay.
std::optional<optim::Schedule> usual_schedule(optim::Optimizer& optimizer, const optim::Spec& spec,
                                              int64_t steps) {
  const int64_t warm_up = steps / 20;
  if (optimizer.needs_closure()) return {};
  if (optimizer.has_option("warmup_steps")) {
    if (!spec.sets("warmup_steps")) optimizer.set_option("warmup_steps", static_cast<double>(warm_up));
    return {};
  }
  return optim::SequentialLR(optimizer,
                             {optim::LinearLR(optimizer, {.start_factor = 0.01, .total_iters = warm_up}),
                              optim::CosineAnnealingLR(optimizer, steps - warm_up)},
                             {warm_up});
}

}  // namespace

Problem::Problem(const train::TabularData& data, std::uint64_t seed)
    : parts(train::split_rows(data, part_fractions(data.rows.size()), seed)),
      preprocessing(train::Preprocessing::fit(data, parts[0])),
      training(preprocessing.dataset(data.table, parts[0])),
      validation(preprocessing.dataset(data.table, parts[1])),
      test(preprocessing.dataset(data.table, parts[2])) {}

void Trial::run(const Problem& problem, const Budget& budget) {
  default_generator().manual_seed(seed);
  nn::Sequential model = train::tabular_network(problem.preprocessing, budget.hidden);
  const auto optimizer = spec.make(model.parameters());
  optimizer->set_lr(lr);
  // Few iterations in a step make a finer curve.
  if (optimizer->has_option("max_iter") && !spec.sets("max_iter")) optimizer->set_option("max_iter", 4);

  // The budget is in rows seen, so a method that takes all rows at once gets fewer steps.
  const int64_t rows = problem.training.size(), usual_batch = std::min(budget.batch_size, rows);
  const int64_t batch_size = spec.entry.usage.full_batch ? rows : usual_batch;
  const int64_t allowed = budget.steps * usual_batch, steps = ceil_div(allowed, batch_size);
  data::DataLoader loader(problem.training, {.batch_size = batch_size, .shuffle = true, .drop_last = true});
  data::DataLoader validation(problem.validation, {.batch_size = evaluation_batch});
  data::DataLoader test(problem.test, {.batch_size = evaluation_batch});
  std::optional<optim::Schedule> schedule = usual_schedule(*optimizer, spec, steps);

  int64_t seen = 0;
  const auto loss = [&](const Tensor& outputs, const Tensor& targets) {
    if (model.is_training()) seen += outputs.size(0);
    return problem.preprocessing.loss(outputs, targets);
  };
  const auto note = [&](const train::Record& record, train::Progress& progress) {
    curve.push_back({static_cast<double>(seen) / static_cast<double>(rows), record.step, record.seconds,
                     *record.validation_loss});
    progress.stop = seen >= allowed;
  };
  curve = {{0, 0, 0, train::evaluate(model, validation, loss).loss}};
  try {
    train::fit(model, *optimizer, loader, loss,
               {.steps = steps,
                .validation = &validation,
                .record_every = optimizer->needs_closure() ? 1 : ceil_div(steps, curve_points),
                .keep_best = true,
                .schedule = schedule ? &*schedule : nullptr,
                .on_record = note});
    diverged = curve.back().validation_loss > 10 * curve.front().validation_loss;
  } catch (const train::Diverged&) {
    diverged = true;
  } catch (const Error& refusal) {
    error = refusal.what();
  }
  if (diverged || !error.empty()) return;

  validation_loss =
      std::ranges::min(std::span(curve).subspan(1), {}, &CurvePoint::validation_loss).validation_loss;
  const train::Metrics metrics =
      problem.is_classification() ? train::Metrics{{"accuracy", train::accuracy}} : train::Metrics{};
  train::Scores scores = train::evaluate(model, test, loss, {.metrics = metrics});
  test_loss = std::isnan(scores.loss) ? HUGE_VAL : scores.loss;
  test_accuracy = scores.metrics["accuracy"];
}

const CurvePoint* Trial::reaches(double loss) const {
  const auto point =
      std::ranges::find_if(curve, [loss](const CurvePoint& p) { return p.validation_loss <= loss; });
  return point == curve.end() || diverged ? nullptr : &*point;
}

}  // namespace gradus::apps::compare
