#include <gradus/train/fit.hpp>

#include <gradus/autograd/factories.hpp>
#include <gradus/autograd/mode.hpp>
#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/reductions.hpp>
#include <gradus/lib/file.hpp>
#include <gradus/nn/serialize.hpp>
#include <gradus/optim/clip.hpp>
#include <gradus/train/sections.hpp>
#include <gradus/train/stop.hpp>

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

namespace gradus::train {
namespace {

double clock_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void check_options(const FitOptions& o, const optim::Optimizer& optimizer) {
  const auto check = [](const char* name, auto value) {
    optim::non_negative.check("fit", name, static_cast<double>(value));
  };
  check("epochs", o.epochs);
  check("steps", o.steps);
  check("record_every", o.record_every);
  check("patience", o.patience);
  check("min_delta", o.min_delta);
  check("clip_norm", o.clip_norm);
  check("clip_value", o.clip_value);
  check("checkpoint_every", o.checkpoint_every);
  check("checkpoint_seconds", o.checkpoint_seconds);
  if (o.epochs == 0 && o.steps == 0 && o.patience == 0) fail("fit: set epochs, steps or patience");
  if (o.validation == nullptr && (o.patience > 0 || o.keep_best || !o.metrics.empty())) {
    fail("fit: patience, keep_best and metrics need a validation loader");
  }
  if (o.checkpoint.empty() && (o.resume || o.checkpoint_every > 0))
    fail("fit: resume and checkpoint_every need a checkpoint path");
  if (o.schedule != nullptr && &o.schedule->optimizer() != &optimizer)
    fail("fit: the schedule belongs to another optimizer");
  if (o.replicas != nullptr && o.replicas->size() > 1 && optimizer.needs_closure()) {
    fail("fit: ", optimizer.name(), " can't train on several ranks; use a first-order optimizer");
  }
}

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

/// What a run has counted beyond its History.
struct Tally {
  int64_t epoch = 0, skipped_in_a_row = 0;
  double seconds = 0;
  double loss_sum = 0, samples = 0;  ///< Since the latest record.

  [[nodiscard]] StateDict state_dict() const {
    return {{"epoch", tensor(epoch)},
            {"skipped_in_a_row", tensor(skipped_in_a_row)},
            {"seconds", optim::saved_number(seconds)},
            {"loss_sum", optim::saved_number(loss_sum)},
            {"samples", optim::saved_number(samples)}};
  }
  static Tally from_state_dict(const StateDict& saved) {
    optim::StateReader reader("fit", saved);
    const Tally tally{reader.count("epoch"), reader.count("skipped_in_a_row"), reader.number("seconds"),
                      reader.number("loss_sum"), reader.number("samples")};
    reader.finish();
    return tally;
  }
};

class Training {
 public:
  Training(nn::Module& model, optim::Optimizer& optimizer, data::DataLoader& loader,
           const Objective& objective, const FitOptions& options)
      : model_(model),
        optimizer_(optimizer),
        loader_(loader),
        objective_(objective),
        o_(options),
        replicas_(options.replicas != nullptr ? *options.replicas : alone_) {}

  History run() {
    const GradMode recording(true);
    replicas_.shard(loader_);
    if (o_.resume) resume();
    if (!model_.is_training()) model_.train();
    use_training_weights();
    Progress progress{.history = history_, .total_steps = total_steps()};
    if (!o_.checkpoint.empty()) check_writable();

    while (!is_finished() && !is_out_of_patience() && !progress.stop) {
      advance(progress);
      std::array stops{progress.stop || stop_requested() ? 1.0 : 0.0};
      replicas_.sum(stops);
      progress.stop = stops[0] > 0;
      if (is_checkpoint_due()) save();
    }
    if (!are_weights_finite()) diverge("the weights are not finite");
    if (!o_.checkpoint.empty()) save();
    finish(is_finished()          ? Ending::finished
           : is_out_of_patience() ? Ending::early_stop
                                  : Ending::interrupted);
    return std::move(history_);
  }

 private:
  void advance(Progress& progress) {
    const double lr = optimizer_.lr();
    progress.loss = learn(loader_.next());
    const auto samples = static_cast<double>(loader_.global_batch_size());
    tally_.loss_sum += progress.loss * samples;
    tally_.samples += samples;
    const bool ends_epoch = batches_left_in_epoch() == 0;
    progress.step = ++history_.steps;
    progress.epoch = tally_.epoch += ends_epoch ? 1 : 0;

    if (o_.schedule != nullptr && !o_.schedule->needs_metric() &&
        (o_.schedule_interval == Interval::step || ends_epoch)) {
      o_.schedule->step();
    }
    if (o_.on_step) o_.on_step(progress);
    if (is_finished() || (o_.record_every > 0 ? history_.steps % o_.record_every == 0 : ends_epoch)) {
      add_record(lr);
      if (o_.on_record) o_.on_record(history_.records.back(), progress);
      timed_from_ = clock_seconds();
    }
  }

  /// One optimizer step. Returns the batch's loss.
  double learn(const data::Batch& batch) {
    const auto compute_loss = [&] { return detail::checked_outcome(objective_, batch).loss; };
    double loss = 0;
    if (optimizer_.needs_closure()) {
      // A line search must see one function, so each evaluation makes the same draws.
      const Generator draws = default_generator();
      loss = optimizer_
                 .step([&] {
                   default_generator() = draws;
                   return compute_loss();
                 })
                 .item();
      check_finite("loss", loss);
    } else {
      optimizer_.zero_grad();
      loss = replicas_.backward(loader_.local_batch_size(), loader_.global_batch_size(),
                                std::cref(compute_loss));
      check_finite("loss", loss);
      if (!clip()) return loss;
      optimizer_.step();
    }
    if (o_.averaged_weights != nullptr) o_.averaged_weights->update();
    return loss;
  }

  /// False if the step must be skipped.
  bool clip() {
    constexpr int64_t most_skipped_in_a_row = 20;
    if (o_.clip_value > 0) optim::clip_grad_value_(optimizer_.parameters(), o_.clip_value);
    if (o_.clip_norm == 0 || std::isfinite(optim::clip_grad_norm_(optimizer_.parameters(), o_.clip_norm))) {
      tally_.skipped_in_a_row = 0;
      return true;
    }
    ++history_.skipped_steps;
    if (++tally_.skipped_in_a_row >= most_skipped_in_a_row) {
      diverge(join("the gradient has not been finite for ", most_skipped_in_a_row, " steps"));
    }
    return false;
  }

  void add_record(double lr) {
    count_time();
    Record record{history_.steps, tally_.epoch, tally_.seconds, lr, tally_.loss_sum / tally_.samples};
    tally_.loss_sum = tally_.samples = 0;
    if (o_.validation != nullptr) validate(record);
    if (o_.schedule != nullptr && o_.schedule->needs_metric())
      o_.schedule->step(record.validation_loss.value_or(record.loss));
    history_.records.push_back(std::move(record));
  }

  void validate(Record& record) {
    use_final_weights();
    Scores scores = evaluate(model_, *o_.validation, objective_, {o_.metrics, &replicas_});
    check_finite("validation loss", scores.loss);
    record.validation_loss = scores.loss;
    record.metrics = std::move(scores.metrics);
    if (!history_.best || scores.loss < *history_.records[*history_.best].validation_loss - o_.min_delta) {
      history_.best = history_.records.size();
      best_weights_ = restores_best() ? model_.state_dict() : StateDict();
      for (auto& entry : best_weights_) entry.second = entry.second.clone();
    }
    use_training_weights();
  }

  void use_final_weights() {
    optimizer_.eval();
    if (o_.averaged_weights != nullptr) o_.averaged_weights->apply();
  }
  void use_training_weights() {
    if (o_.averaged_weights != nullptr) o_.averaged_weights->restore();
    optimizer_.train();
  }

  void finish(Ending ending) {
    history_.ending = ending;
    replicas_.share_buffers();
    use_final_weights();
    if (restores_best() && !best_weights_.empty()) nn::load_state_dict(model_, best_weights_);
    model_.eval();
  }

  [[nodiscard]] bool restores_best() const { return o_.patience > 0 || o_.keep_best; }
  [[nodiscard]] bool is_finished() const {
    return (o_.epochs > 0 && tally_.epoch >= o_.epochs) || (o_.steps > 0 && history_.steps >= o_.steps);
  }
  [[nodiscard]] bool is_out_of_patience() const {
    return o_.patience > 0 && history_.best &&
           std::cmp_greater(history_.records.size() - *history_.best, o_.patience);
  }
  [[nodiscard]] int64_t batches_left_in_epoch() const {
    return loader_.batches_from(loader_.position().sample);
  }
  [[nodiscard]] int64_t total_steps() const {
    if (o_.epochs == 0) return o_.steps;
    const int64_t left = batches_left_in_epoch(), full = loader_.size();
    const int64_t later_epochs = std::min(o_.epochs - tally_.epoch - 1, INT64_MAX / 4 / (full + 1));
    const int64_t total =
        history_.steps + (later_epochs < 0 ? 0 : (left > 0 ? left : full) + later_epochs * full);
    return o_.steps > 0 ? std::min(total, o_.steps) : total;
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
    const double now = clock_seconds();
    tally_.seconds += now - std::exchange(timed_from_, now);
  }

  [[nodiscard]] Parts parts() const {
    return {&model_, &optimizer_, o_.schedule, &loader_, o_.averaged_weights};
  }

  /// Now, and not after hours of training.
  void check_writable() const {
    const std::string folder = o_.checkpoint.substr(0, o_.checkpoint.rfind('/') + 1) + '.';
    if (replicas_.rank() == 0 && access(folder.c_str(), W_OK) != 0) {
      fail("fit: can't write ", o_.checkpoint, ": its folder is missing or read-only");
    }
  }

  [[nodiscard]] bool is_checkpoint_due() const {
    if (o_.checkpoint.empty()) return false;
    return (o_.checkpoint_every > 0 && history_.steps % o_.checkpoint_every == 0) ||
           (o_.checkpoint_seconds > 0 && clock_seconds() - saved_at_ >= o_.checkpoint_seconds);
  }

  /// Rank 0 does this on its own, so it must not talk to the others.
  void save() {
    if (replicas_.rank() != 0 || !are_weights_finite()) return;
    count_time();
    TensorFile extra{{}, o_.metadata};
    add_section(extra.tensors, "fit.history.", history_.state_dict());
    add_section(extra.tensors, "fit.tally.", tally_.state_dict());
    add_section(extra.tensors, "fit.best.", best_weights_);
    save_checkpoint(o_.checkpoint, parts(), extra);
    saved_at_ = timed_from_ = clock_seconds();
  }

  void resume() {
    StateDict tensors;
    if (replicas_.rank() == 0 && access(o_.checkpoint.c_str(), F_OK) == 0)
      tensors = Checkpoint(o_.checkpoint).tensors();
    replicas_.broadcast(tensors);
    if (tensors.empty()) return;
    const Checkpoint checkpoint(std::move(tensors));
    const StateDict saved = section(checkpoint.extra().tensors, "fit.");
    with_path(o_.checkpoint, [&] {
      if (saved.empty()) fail("fit() did not write this checkpoint; read it with load_checkpoint");
      history_ = History::from_state_dict(section(saved, "history."));
      tally_ = Tally::from_state_dict(section(saved, "tally."));
      best_weights_ = section(saved, "best.");
      checkpoint.restore(parts());
    });
    if (restores_best() && best_weights_.empty()) history_.best.reset();  // The earlier run didn't keep them.
  }

  nn::Module& model_;
  optim::Optimizer& optimizer_;
  data::DataLoader& loader_;
  const Objective& objective_;
  const FitOptions& o_;
  Replicas alone_;
  Replicas& replicas_;

  History history_;
  Tally tally_;
  StateDict best_weights_;
  double timed_from_ = clock_seconds(), saved_at_ = timed_from_;
};

}  // namespace

History detail::fit(nn::Module& model, optim::Optimizer& optimizer, data::DataLoader& loader,
                    const Objective& objective, const FitOptions& options) {
  check_options(options, optimizer);
  check_model_holds_all(model, optimizer, options);
  return Training(model, optimizer, loader, objective, options).run();
}

}  // namespace gradus::train
