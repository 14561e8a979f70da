// fit, the training loop, and its options.
#pragma once

#include <gradus/train/checkpoint.hpp>
#include <gradus/train/evaluate.hpp>
#include <gradus/train/history.hpp>

#include <memory>
#include <optional>

namespace gradus::train {

/// What a callback is told.
struct Progress {
  const History& history;
  int64_t step = 0, epoch = 0;  ///< How many are done.
  int64_t total_steps = 0;      ///< Where `epochs` and `steps` will end the run; 0 if neither is set.
  double loss = 0;              ///< Of the latest batch.
  bool stop = false;            ///< Set it to end training after this step, with a checkpoint.
};

enum class Interval : std::uint8_t { step, epoch };

/// A count or a limit of 0 is switched off. At least one of `epochs`, `steps` and `patience` must be set.
struct FitOptions {
  int64_t epochs = 0, steps = 0;

  data::DataLoader* validation = nullptr;
  Metrics metrics{};
  int64_t record_every = 0;  ///< Steps between records and validations; by default, an epoch.
  int64_t patience = 0;      ///< Stop after so many records with no new best, and restore the best weights.
  double min_delta = 0;      ///< By how much a new best must beat the old one.
  bool keep_best = false;    ///< Restore the best weights even with no `patience`.

  optim::Schedule* schedule = nullptr;
  /// Each step, unless the schedule seems to count epochs: that is an Error. ReduceLROnPlateau steps at each
  /// record instead.
  std::optional<Interval> schedule_interval{};
  double clip_norm = 0, clip_value = 0;  ///< L-BFGS and Newton's method are not clipped.
  /// They are what is validated, and what the model ends with.
  optim::AveragedWeights* averaged_weights = nullptr;

  std::string checkpoint{};        ///< A file that is written now and then, and at the end.
  bool resume = false;             ///< Go on from that file, if it exists.
  int64_t checkpoint_every = 0;    ///< Steps between checkpoints.
  double checkpoint_seconds = 60;  ///< The longest time between them.
  Metadata metadata{};             ///< Saved with them; Checkpoint::extra() gives it back.

  std::function<void(Progress&)> on_step{};
  std::function<void(const Record&, Progress&)> on_record{};

  Replicas* replicas = nullptr;  ///< For data-parallel training. The loaders are sharded, and rank 0 saves.
};

/// The loss or the weights are no longer finite.
class Diverged : public Error {
 public:
  Diverged(const std::string& message, History history)
      : Error(message), history_(std::make_shared<History>(std::move(history))) {}

  /// Up to that point.
  [[nodiscard]] const History& history() const { return *history_; }

 private:
  std::shared_ptr<const History> history_;
};

namespace detail {

History fit(nn::Module& model, optim::Optimizer& optimizer, data::DataLoader& loader,
            const Objective& objective, const FitOptions& options);

}  // namespace detail

/// Trains the model, and leaves it ready to use: in eval mode, with the weights that validation saw.
/// `fit(net, adam, loader, nn::MSELoss(), {.epochs = 10})`; for other kinds of loss see as_objective().
template <std::derived_from<nn::Module> Model, class Loss>
History fit(Model& model, optim::Optimizer& optimizer, data::DataLoader& loader, Loss&& loss,
            const FitOptions& options) {
  nn::detail::check_forward_runs(model);
  return detail::fit(model, optimizer, loader, as_objective(model, loss), options);
}

}  // namespace gradus::train
