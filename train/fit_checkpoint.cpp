// What fit adds to a checkpoint: its history, counts, best weights, and the changes that callbacks made.
#include <gradus/train/fit_checkpoint.hpp>

#include <gradus/autograd/factories.hpp>
#include <gradus/data/fingerprint.hpp>
#include <gradus/lib/file.hpp>
#include <gradus/lib/runtime/system.hpp>
#include <gradus/train/sections.hpp>

#include <bit>
#include <filesystem>
#include <utility>

namespace gradus::train::detail {
namespace {

StateDict saved_counts(const RunState& state) {
  const auto score = std::bit_cast<ScoreFields>(state.loss);
  return {{"epoch", tensor(state.epoch)},
          {"skipped_in_a_row", tensor(state.skipped_in_a_row)},
          {"seconds", optim::saved_number(state.seconds)},
          {"lr", optim::saved_number(state.lr)},
          {"score", tensor(std::vector(score.begin(), score.end()))}};
}

void load_counts(RunState& state, const StateDict& saved) {
  optim::StateReader reader("fit", saved);
  state.epoch = reader.count("epoch");
  state.skipped_in_a_row = reader.count("skipped_in_a_row");
  state.seconds = reader.number("seconds");
  if (saved.contains("score")) {
    ScoreFields score{};
    if (const Tensor fields = reader.tensor("score", {score.size()}); fields.defined()) fields.copy_to(score);
    state.loss = std::bit_cast<Score>(score);
    state.lr = reader.number("lr");
  } else {  // An older checkpoint.
    state.loss = {.rows = reader.number("samples"), .times_rows = reader.number("loss_sum")};
  }
  reader.finish();
}

/// Groups that the program has added since the checkpoint keep the state that they have.
void add_newer_groups(StateDict& tensors, const Parts& parts) {
  if (tensors.contains(join("optimizer.group.", parts.optimizer->group_count() - 1, ".lr"))) return;
  StateDict current;
  add_section(current, "optimizer.", parts.optimizer->state_dict());
  if (parts.schedule != nullptr) add_section(current, "schedule.", parts.schedule->state_dict());
  tensors.merge(current);
}

}  // namespace

FitCheckpoint::FitCheckpoint(const Parts& parts, const FitOptions& options, Replicas& replicas)
    : parts_(parts), options_(options), replicas_(replicas), changes_(*parts.model, *parts.optimizer) {
  if (replicas.rank() != 0) return;
  const std::string folder = options.checkpoint.substr(0, options.checkpoint.rfind('/') + 1) + '.';
  if (!os::is_writable(folder))
    fail("fit: can't write ", options.checkpoint, ": its folder is missing or read-only");
  data_fingerprint_ = data::fingerprint(*parts.loader);
  if (options.validation != nullptr) validation_fingerprint_ = data::fingerprint(*options.validation);
}

void FitCheckpoint::save(const RunState& state) const {
  if (replicas_.rank() != 0) return;
  TensorFile extra{{}, options_.metadata};
  add_section(extra.tensors, "fit.history.", state.history.state_dict());
  add_section(extra.tensors, "fit.tally.", saved_counts(state));
  add_section(extra.tensors, "fit.best.", state.best_weights);
  add_section(extra.tensors, "fit.changes.", changes_.state_dict());
  if (options_.validation != nullptr)
    add_section(extra.tensors, "fit.validation.", state_of(*options_.validation, validation_fingerprint_));
  write_checkpoint(options_.checkpoint, parts_, extra, data_fingerprint_);
}

RunState FitCheckpoint::resume() {
  StateDict tensors;
  if (std::error_code unreadable;
      replicas_.rank() == 0 && std::filesystem::exists(options_.checkpoint, unreadable))
    tensors = Checkpoint(options_.checkpoint).tensors();
  replicas_.broadcast(tensors);
  if (tensors.empty()) return {};

  return with_path(options_.checkpoint, [&] {
    const StateDict saved = section(tensors, "extra.fit."), validation = section(saved, "validation.");
    if (saved.empty()) fail("fit() did not write this checkpoint; read it with load_checkpoint");
    RunState state;
    state.history = History::from_state_dict(section(saved, "history."));
    state.best_weights = section(saved, "best.");
    state.lr = parts_.optimizer->lr();  // Older checkpoints lack it.
    load_counts(state, section(saved, "tally."));
    if (options_.validation != nullptr && !validation.empty()) {
      // The best loss so far means nothing on other data.
      options_.validation->set_position(
          with_path("validation", [&] { return saved_position(*options_.validation, validation); }));
    }
    changes_.load_state_dict(section(saved, "changes."));
    add_newer_groups(tensors, parts_);
    Checkpoint(std::move(tensors)).restore(parts_);
    return state;
  });
}

}  // namespace gradus::train::detail
