// The training loop: steps, records, validation, and when to save and to stop.
#include <gradus/train/fit.hpp>

#include <gradus/autograd/mode.hpp>
#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/reductions.hpp>
#include <gradus/lib/core/random.hpp>
#include <gradus/lib/runtime/system.hpp>
#include <gradus/nn/modes.hpp>
#include <gradus/nn/serialize.hpp>
#include <gradus/optim/clip.hpp>
#include <gradus/train/final_weights.hpp>
#include <gradus/train/fit_checkpoint.hpp>
#include <gradus/train/fit_checks.hpp>
#include <gradus/train/stop.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

namespace gradus::train::detail {
namespace {

/// One call of fit().
class Training {
 public:
  Training(nn::Module& model, optim::Optimizer& optimizer, data::DataLoader& loader,
           const Objective& objective, const FitOptions& options)
      : model_(model), optimizer_(optimizer), loader_(loader), objective_(objective), options_(options) {}

  History run() {
    const GradMode recording(true);
    start();
    Progress progress{
        .history = history_, .step = history_.steps, .epoch = state_.epoch, .total_steps = total_steps()};
    check_schedule_interval(options_, loader_.size(), progress.total_steps);

    while (!is_finished() && !is_out_of_patience() && !progress.stop) {
      advance(progress);
      std::array stops{progress.stop || stop_requested() ? 1.0 : 0.0};
      replicas_.sum(stops);
      progress.stop = stops[0] > 0;
      if (is_checkpoint_due() && are_weights_finite()) save();
    }
    if (!are_weights_finite()) diverge("the weights are not finite");
    save();
    // A longer run has no record here, so this one comes after the checkpoint and steps no schedule.
    if (is_finished() && state_.loss.rows > 0) {
      add_record();
      call_back(options_.on_record, history_.records.back(), progress);
    }
    finish(is_finished()          ? Ending::finished
           : is_out_of_patience() ? Ending::early_stop
                                  : Ending::interrupted);
    return std::move(history_);
  }

 private:
  void start() {
    replicas_.shard(loader_);
    nn::begin_training(model_);
    check_same_data(loader_, replicas_);
    if (!options_.checkpoint.empty())
      checkpoint_.emplace(Parts{&model_, &optimizer_, options_.schedule, &loader_, options_.averaged_weights},
                          options_, replicas_);
    if (checkpoint_ && options_.resume) state_ = checkpoint_->resume();
    if (restores_best() && state_.best_weights.empty()) history_.best.reset();  // That run didn't keep them.
    final_weights_.restore();
    timed_from_ = os::seconds();
  }

  void advance(Progress& progress) {
    state_.lr = optimizer_.lr();
    const Score loss = learn(loader_.next());
    state_.loss += loss;
    const bool ends_epoch = batches_left_in_epoch() == 0;
    if (ends_epoch) ++state_.epoch;
    progress.loss = loss.value();
    progress.step = ++history_.steps;
    progress.epoch = state_.epoch;

    const bool follows_metric = options_.schedule != nullptr && options_.schedule->needs_metric();
    if (options_.schedule != nullptr && !follows_metric &&
        (options_.schedule_interval != Interval::epoch || ends_epoch))
      options_.schedule->step();
    call_back(options_.on_step, progress);
    if (options_.record_every > 0 ? history_.steps % options_.record_every != 0 : !ends_epoch) return;

    const bool has_metric = options_.validation != nullptr || !state_.loss.is_empty();
    add_record();
    const Record& record = history_.records.back();
    if (follows_metric && has_metric) options_.schedule->step(record.validation_loss.value_or(record.loss));
    call_back(options_.on_record, record, progress);
    timed_from_ = os::seconds();
  }

  template <class Callback, class... Arguments>
  void call_back(const Callback& callback, Arguments&... arguments) {
    if (!callback) return;
    callback(arguments...);
    if (!model_.is_training()) nn::begin_training(model_);  // It may have called eval() to try the model.
  }

  /// One optimizer step. Returns the batch's loss.
  Score learn(const data::Batch& batch) {
    std::optional<WiringCheck> wiring;
    if (std::exchange(is_first_batch_, false)) wiring.emplace(model_, optimizer_);
    const Score loss = optimizer_.needs_closure() ? step_with_closure(batch) : compute_gradients(batch);
    if (wiring) wiring->finish();
    wiring.reset();
    check_finite("loss", loss.value());
    if (!optimizer_.needs_closure()) {
      if (!clip()) return loss;
      optimizer_.step();
    }
    if (options_.averaged_weights != nullptr) options_.averaged_weights->update();
    return loss;
  }

  Score compute_gradients(const data::Batch& batch) {
    const auto loss = [&] { return checked_outcome(objective_, batch).loss; };
    optimizer_.zero_grad();
    return replicas_.scored_backward(loader_.local_batch_size(), loader_.global_batch_size(),
                                     std::cref(loss));
  }

  Score step_with_closure(const data::Batch& batch) {
    const Generator draws = default_generator();
    Score before_step;
    const auto closure = [&] {
      default_generator() = draws;  // A line search must see one function.
      ops::LossObserver observer;
      Tensor loss = checked_outcome(objective_, batch).loss;
      if (before_step.rows == 0) before_step = Score::of_batch(loss, loader_.global_batch_size(), observer);
      return loss;
    };
    optimizer_.step(std::cref(closure));
    return before_step;
  }

  /// False if the step must be skipped.
  bool clip() {
    constexpr int64_t max_skipped_in_a_row = 20;
    if (options_.clip_value > 0) optim::clip_grad_value_(optimizer_.parameters(), options_.clip_value);
    if (options_.clip_norm == 0 ||
        std::isfinite(optim::clip_grad_norm_(optimizer_.parameters(), options_.clip_norm))) {
      state_.skipped_in_a_row = 0;
      return true;
    }
    ++history_.skipped_steps;
    if (++state_.skipped_in_a_row >= max_skipped_in_a_row) {
      diverge(join("the gradient has not been finite for ", max_skipped_in_a_row, " steps"));
    }
    return false;
  }

  void add_record() {
    count_time();
    Record record{history_.steps, state_.epoch, state_.seconds, state_.lr,
                  std::exchange(state_.loss, {}).value()};
    if (options_.validation != nullptr) validate(record);
    history_.records.push_back(std::move(record));
  }

  void validate(Record& record) {
    if (final_weights_.apply()) final_weights_.update_batch_norm(loader_, replicas_.size(), objective_);
    Scores scores =
        detail::evaluate(model_, *options_.validation, objective_, {options_.metrics, &replicas_});
    check_finite("validation loss", scores.loss);
    record.validation_loss = scores.loss;
    record.metrics = std::move(scores.metrics);
    if (!history_.best ||
        scores.loss < *history_.records[*history_.best].validation_loss - options_.min_delta) {
      history_.best = history_.records.size();
      state_.best_weights = restores_best() ? model_.state_dict() : StateDict();
      for (auto& entry : state_.best_weights) entry.second = entry.second.clone();
    }
    final_weights_.restore();
  }

  void finish(Ending ending) {
    history_.ending = ending;
    const bool weights_changed = final_weights_.apply();
    if (restores_best() && !state_.best_weights.empty()) {
      nn::load_state_dict(model_, state_.best_weights);
    } else if (weights_changed && ending != Ending::diverged) {
      final_weights_.update_batch_norm(loader_, replicas_.size(), objective_);
    }
    replicas_.share_buffers();
    nn::end_training(model_);
  }

  [[nodiscard]] bool restores_best() const { return options_.patience > 0 || options_.keep_best; }
  [[nodiscard]] bool is_finished() const {
    return (options_.epochs > 0 && state_.epoch >= options_.epochs) ||
           (options_.steps > 0 && history_.steps >= options_.steps);
  }
  [[nodiscard]] bool is_out_of_patience() const {
    return options_.patience > 0 && history_.best &&
           std::cmp_greater(history_.records.size() - *history_.best, options_.patience);
  }
  [[nodiscard]] int64_t batches_left_in_epoch() const {
    return loader_.batches_from(loader_.position().sample);
  }
  [[nodiscard]] int64_t total_steps() const {
    if (options_.epochs == 0) return options_.steps;
    const int64_t left = batches_left_in_epoch(), full = loader_.size();
    const int64_t max_epochs = INT64_MAX / 4 / (full + 1);  // More would overflow the count of steps.
    const int64_t later_epochs = std::min(options_.epochs - state_.epoch - 1, max_epochs);
    const int64_t total =
        history_.steps + (later_epochs < 0 ? 0 : (left > 0 ? left : full) + later_epochs * full);
    return options_.steps > 0 ? std::min(total, options_.steps) : total;
  }

  void check_finite(const char* what, double value) {
    if (!std::isfinite(value)) diverge(join("the ", what, " is ", value));
  }
  /// The latest step's damage shows in no loss yet.
  [[nodiscard]] bool are_weights_finite() const {
    return std::ranges::all_of(optimizer_.parameters(),
                               [](const Tensor& p) { return all(isfinite(p)).item() != 0; });
  }
  [[noreturn]] void diverge(const std::string& cause) {
    finish(Ending::diverged);
    throw Diverged(join("fit: ", cause, " after ", history_.steps, " steps, at a learning rate of ",
                        optimizer_.lr(), "; ",
                        history_.steps == 0 ? "look for NaN or huge values in the data"
                                            : "try a lower rate, or clip_norm"),
                   history_);
  }

  void count_time() {
    const double now = os::seconds();
    state_.seconds += now - std::exchange(timed_from_, now);
  }

  [[nodiscard]] bool is_checkpoint_due() const {
    if (!checkpoint_ || replicas_.rank() != 0) return false;
    return (options_.checkpoint_every > 0 && history_.steps % options_.checkpoint_every == 0) ||
           (options_.checkpoint_seconds > 0 && os::seconds() - saved_at_ >= options_.checkpoint_seconds);
  }

  void save() {
    count_time();
    if (checkpoint_) checkpoint_->save(state_);
    saved_at_ = timed_from_ = os::seconds();
  }

  nn::Module& model_;
  optim::Optimizer& optimizer_;
  data::DataLoader& loader_;
  const Objective& objective_;
  const FitOptions& options_;
  Replicas alone_;
  Replicas& replicas_ = options_.replicas != nullptr ? *options_.replicas : alone_;
  FinalWeights final_weights_{model_, optimizer_, options_.averaged_weights};
  std::optional<FitCheckpoint> checkpoint_;

  RunState state_;
  History& history_ = state_.history;
  bool is_first_batch_ = true;
  double timed_from_ = os::seconds(), saved_at_ = timed_from_;
};

}  // namespace

History fit(nn::Module& model, optim::Optimizer& optimizer, data::DataLoader& loader,
            const Objective& objective, const FitOptions& options) {
  check_options(model, optimizer, options);
  return Training(model, optimizer, loader, objective, options).run();
}

}  // namespace gradus::train::detail
