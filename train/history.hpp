// What fit returns: a record for each epoch, and how the run ended.
#pragma once

#include <gradus/autograd/parameters.hpp>

#include <optional>

namespace gradus::train {

/// How training stood after an epoch, or after `record_every` steps.
struct Record {
  int64_t step = 0, epoch = 0;  ///< How many are done.
  double seconds = 0;           ///< Spent on training steps so far.
  double lr = 0;                ///< The first group's, at the latest step.
  double loss = 0;              ///< The mean over the samples since the previous record.
  std::optional<double> validation_loss{};
  std::map<std::string, double> metrics{};  ///< On the validation data.
};

enum class Ending : std::uint8_t {
  finished,     ///< All epochs or steps are done.
  early_stop,   ///< The validation loss stopped improving.
  interrupted,  ///< A callback or a signal asked for it.
  diverged,
};

struct History {
  std::vector<Record> records{};
  std::optional<std::size_t> best{};  ///< The record with the lowest validation loss, within `min_delta`.
  int64_t steps = 0;
  int64_t skipped_steps = 0;  ///< Clipping found that their gradient wasn't finite.
  Ending ending = Ending::finished;

  /// One value for each record, to plot: "step", "epoch", "seconds", "lr", "loss", "validation_loss" or a
  /// metric's name. NaN stands where a record has none.
  [[nodiscard]] std::vector<double> column(const std::string& name) const;

  [[nodiscard]] StateDict state_dict() const;
  static History from_state_dict(const StateDict& saved);
};

}  // namespace gradus::train
