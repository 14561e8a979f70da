// What the examples that use train::fit share.

#pragma once

#include <gradus/apps/support/plot.hpp>
#include <gradus/apps/support/progress.hpp>
#include <gradus/apps/support/text.hpp>
#include <gradus/train/fit.hpp>

namespace gradus::apps {

/// train::fit, on a loss or an objective, with a progress bar, and a line for each record.
template <class Loss>
train::History fit_with_progress(nn::Module& model, optim::Optimizer& optimizer, data::DataLoader& loader,
                                 Loss loss, train::FitOptions options) {
  ProgressBar bar("training", options.steps > 0 ? options.steps : options.epochs * loader.size());
  options.on_step = [&](const train::Progress& now) { bar.update(now.step, "loss " + rounded(now.loss, 3)); };
  options.on_record = [&, then = options.on_record](const train::Record& record, train::Progress& now) {
    std::string line = options.steps > 0 ? join("step ", record.step) : join("epoch ", record.epoch);
    line += ": loss " + rounded(record.loss);
    if (record.validation_loss) line += ", held-out loss " + rounded(*record.validation_loss);
    for (const auto& [name, value] : record.metrics) line += join(", ", name, ' ', rounded(value));
    bar.print(join(line, ", ", rounded(record.seconds, 3), " s of training"));
    if (then) then(record, now);
  };
  return train::fit(model, optimizer, loader, loss, options);
}

/// The training and the held-out loss over "step" or "epoch".
inline Plot learning_curve(const std::string& title, const train::History& history, const std::string& over) {
  const std::vector<double> x = history.column(over);
  return {.title = title,
          .x = {over},
          .y = {"loss"},
          .series = {{"training", x, history.column("loss"), Style::path},
                     {"held out", x, history.column("validation_loss"), Style::path}}};
}

}  // namespace gradus::apps
