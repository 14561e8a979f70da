// gradus train: fits a network to a table.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include <gradus/apps/command/subcommand.hpp>
#include <gradus/apps/command/table_options.hpp>
#include <gradus/apps/command/task_options.hpp>
#include <gradus/apps/command/train/scores.hpp>
#include <gradus/apps/support/command_line.hpp>
#include <gradus/apps/support/support.hpp>
#include <gradus/lib/core/random.hpp>
#include <gradus/lib/runtime/system.hpp>
#include <gradus/optim/catalogue.hpp>
#include <gradus/optim/schedules/schedule.hpp>
#include <gradus/train/train.hpp>

namespace gradus::apps {
namespace {

struct TrainRequest {
  std::string file{}, out{}, plot{};
  TaskFlags task{};
  std::vector<int64_t> hidden{128, 128};
  std::string optimizer = "adamw";
  std::optional<int64_t> epochs{}, batch_size{};
  std::uint64_t seed = 0;
  bool resume = false;
  data::TableOptions table{};

  [[nodiscard]] std::string checkpoint() const { return out + ".checkpoint"; }
  [[nodiscard]] std::string old_checkpoint() const { return checkpoint() + ".old"; }
};

struct TrainingRows {
  data::TensorDataset training, validation, test;
};

void check_paths(const TrainRequest& request) {
  namespace fs = std::filesystem;
  for (const std::string& output :
       {request.out, request.plot, request.checkpoint(), request.old_checkpoint()}) {
    check_is_not_input(output, request.file);
    if (!fs::path(output).has_filename() || fs::is_directory(output))
      fail("expected a file to write, got the folder '", output, "'");
  }
  if (const fs::path plot = fs::weakly_canonical(fs::absolute(request.plot));
      plot == fs::weakly_canonical(fs::absolute(request.out)) ||
      plot == fs::weakly_canonical(fs::absolute(request.checkpoint()))) {
    fail("--plot would overwrite the model: choose another name");
  }
  if (request.resume && !fs::exists(request.checkpoint()))
    fail("--resume: there is no checkpoint ", request.checkpoint());
  // A run that ends writes its model after its checkpoint.
  if (!request.resume && fs::exists(request.checkpoint()) &&
      (!fs::exists(request.out) ||
       fs::last_write_time(request.out) < fs::last_write_time(request.checkpoint()))) {
    fail(request.checkpoint(),
         " holds an unfinished run: add --resume to go on, or delete it to start again");
  }
}

void set_old_checkpoint_aside(const TrainRequest& request) {
  if (request.resume || !std::filesystem::exists(request.checkpoint())) return;
  std::filesystem::rename(request.checkpoint(), request.old_checkpoint());
  say("Note: starting again; the last run's checkpoint is now {}\n", request.old_checkpoint());
}

void print_plan(const train::TabularData& data, const train::Preprocessing& preprocessing,
                const TrainingRows& rows) {
  for (const std::string& note : data.notes) say("Note: {}\n", note);
  std::vector<std::string> texts;
  for (const train::Field& feature : preprocessing.features) {
    if (feature.is_text()) texts.push_back(feature.column.name);
  }
  const bool classifies = data.task == train::Task::classification;
  say("{}\n", task_text(preprocessing, classifies));
  if (const train::Field& target = preprocessing.targets[0]; classifies) {
    say("Classes: {}{}\n", listed(target.column.categories),
        target.is_text() ? "" : " (for quantities, add --task regression)");
  }
  if (const train::Field& target = preprocessing.targets[0];
      std::ranges::count(target.column.categories, "NA") > 0)
    say("Note: 'NA' is a class; if it stands for no value, add --missing NA\n");
  if (!texts.empty()) say("Taken as categories: {}\n", listed(texts));
  say("Rows: {} to train on, {} to decide when to stop, {} held out.\n", rows.training.size(),
      rows.validation.size(), rows.test.size());
}

// All that a resumed run must share with the one that it continues.
Metadata run_identity(const TrainRequest& request, const TrainingRows& rows, int64_t batch_size) {
  std::string checksums;
  for (const Tensor& tensor : {rows.training.inputs(), rows.training.targets(), rows.validation.inputs(),
                               rows.validation.targets()}) {
    const std::string_view bytes(tensor.array().data<char>(), tensor.numel() * size_of(tensor.dtype()));
    checksums += join(std::hash<std::string_view>()(bytes), ' ');
  }
  return {{"--hidden", request.hidden.empty() ? "0" : fmt::format("{}", fmt::join(request.hidden, ","))},
          {"--optimizer", request.optimizer},
          {"--batch-size", join(batch_size)},
          {"--seed", join(request.seed)},
          {"rows", checksums}};
}

void check_same_run(const std::string& checkpoint, const Metadata& identity) {
  Metadata saved = train::Checkpoint(checkpoint).extra().metadata;
  for (const auto& [key, value] : identity) {
    if (saved[key] == value) continue;
    fail("--resume: ", checkpoint, " was trained ",
         key == "rows" ? "on other rows or columns"
                       : join("with ", key, " ", printable(saved[key]), ", not ", value));
  }
}

train::History fit_network(train::TabularModel& model, const TrainingRows& rows,
                           const TrainRequest& request) {
  const optim::Spec spec = optim::parse_spec(request.optimizer);
  const auto optimizer = spec.make(model.network.parameters());
  // A long run of small batches ends better at a third of the rate that suits a short one.
  const auto [typical_lr, full_batch] = spec.entry.usage;
  if (!spec.sets("lr") && typical_lr > 0) optimizer->set_lr(full_batch ? typical_lr : typical_lr / 3);

  const int64_t size = rows.training.size();
  const int64_t batch_size =
      request.batch_size.value_or(full_batch ? size : std::clamp<int64_t>(size / 256, 32, 512));
  data::DataLoader loader(rows.training, {.batch_size = batch_size, .shuffle = true});
  data::DataLoader validation(rows.validation, {.batch_size = 1024});

  // Waits are counted in steps, of which an epoch of a small table has few.
  const int64_t patience = std::clamp<int64_t>(3000 / loader.size(), 6, 200);
  const int64_t epochs = request.epochs.value_or(std::clamp<int64_t>(20'000 / loader.size(), 40, 2000));
  optim::ReduceLROnPlateau schedule(*optimizer, {.factor = 0.5, .patience = patience / 3});
  // The weights that count are averaged over the last hundred steps, or the last twentieth of a short run.
  const double span =
      std::clamp(static_cast<double>(epochs) * static_cast<double>(loader.size()) / 20, 1.0, 100.0);
  optim::AveragedWeights average(model.network.parameters(), {.decay = 1 - 1 / span});
  const bool takes_noisy_steps = !optimizer->needs_closure();

  const Metadata identity = run_identity(request, rows, batch_size);
  if (request.resume) check_same_run(request.checkpoint(), identity);

  ProgressBar bar("epochs", epochs);
  double printed_at = os::seconds();
  const auto show = [&](const train::Record& record, train::Progress& /*progress*/) {
    const std::string status =
        join("loss ", rounded(record.loss), ", validation ", rounded(*record.validation_loss));
    bar.update(record.epoch, status);
    if (os::seconds() - printed_at < 5) return;
    printed_at = os::seconds();
    bar.print(join("epoch ", record.epoch, ": ", status));
  };
  const auto loss = [&](const Tensor& outputs, const Tensor& expected) {
    return model.preprocessing.loss(outputs, expected);
  };
  return train::fit(model.network, *optimizer, loader, loss,
                    {.epochs = epochs,
                     .validation = &validation,
                     .patience = patience,
                     .schedule = takes_noisy_steps ? &schedule : nullptr,
                     .averaged_weights = takes_noisy_steps ? &average : nullptr,
                     .checkpoint = request.checkpoint(),
                     .resume = request.resume,
                     .metadata = identity,
                     .on_record = show});
}

void save_learning_curve(const train::History& history, train::Task task, const std::string& path) {
  const std::vector<double> epochs = history.column("epoch");
  const train::Record& best = history.records[*history.best];
  save_plot(
      {.title = "Learning curve",
       .x = {"epoch"},
       .y = {.label = task == train::Task::regression ? "mean squared error, standardized" : "cross-entropy",
             .log = true},
       .series = {{.label = "training", .x = epochs, .y = history.column("loss")},
                  {.label = "validation", .x = epochs, .y = history.column("validation_loss")},
                  {.label = "kept",
                   .x = {epochs[*history.best]},
                   .y = {*best.validation_loss},
                   .style = Style::points}}},
      path);
}

void train_on_table(TrainRequest request) {
  request.hidden = hidden_widths(request.hidden);
  if (request.plot.empty()) request.plot = request.out + ".svg";
  check_paths(request);
  static_cast<void>(optim::parse_spec(request.optimizer));  // A bad one is refused before a long read.

  auto data = train::TabularData::read(request.file, request.task.options(), request.table);
  const auto parts = train::split_rows(data, {0.8, 0.1, 0.1}, request.seed);
  const auto preprocessing = train::Preprocessing::fit(data, parts[0]);
  const auto dataset = [&](int part) { return preprocessing.dataset(data.table, parts[part]); };
  const TrainingRows rows{dataset(0), dataset(1), dataset(2)};
  data.table = {};

  manual_seed(request.seed);
  train::TabularModel model{preprocessing, train::tabular_network(preprocessing, request.hidden)};
  make_folder(std::filesystem::path(request.out).parent_path());
  const train::StopOnSignal stop_on_signal;
  set_old_checkpoint_aside(request);
  print_plan(data, preprocessing, rows);
  const train::History history = fit_network(model, rows, request);
  if (history.ending == train::Ending::interrupted) {
    fail("interrupted after ", counted(history.steps, "step"), " and saved ", request.checkpoint(),
         "; add --resume to the same command to go on");
  }

  model.save(request.out);
  const bool can_go_on = history.ending == train::Ending::finished;
  if (!can_go_on) std::filesystem::remove(request.checkpoint());
  say("{} after {}, and kept the weights of epoch {}.{}\n\nOn the held-out rows:\n{}\nWrote {}\n",
      can_go_on ? "Finished" : "Stopped improving", counted(history.records.back().epoch, "epoch"),
      history.records[*history.best].epoch, can_go_on ? " To go on, add --resume and more --epochs." : "",
      to_string(held_out_scores(model, rows.training, rows.test)), request.out);
  save_learning_curve(history, data.task, request.plot);
  say("Wrote {}\n", request.plot);
}

int train_main(int argc, char** argv) {
  TrainRequest request;
  const auto app =
      make_app("Trains a network to predict one or more columns of a table from the others.",
               "Examples:\n  gradus train houses.csv --target price --ignore address --out price.model\n"
               "  gradus train airfoil_self_noise.dat --target 6 --out noise.model");
  app->add_option("FILE", request.file, "A table: CSV, TSV or the like")->required();
  app->add_option("--target", request.task.targets, "The columns to predict, by name or by number from 1")
      ->required();
  app->add_option("--out", request.out, "The model file to write")->required();
  request.task.add_to(*app, request.hidden);
  app->add_option("--optimizer", request.optimizer,
                  "A name with any options, such as sgd:lr=0.01,momentum=0.9");
  app->add_option("--epochs", request.epochs,
                  "The most passes over the rows; by default it follows their number")
      ->check(at_least(1));
  app->add_option("--batch-size", request.batch_size, "Rows in a step; by default it follows their number")
      ->check(at_least(1));
  app->add_option("--seed", request.seed, "Decides the split, the first weights and the order of the rows");
  app->add_flag("--resume", request.resume, "Go on from OUT.checkpoint");
  app->add_option("--plot", request.plot, "The learning curve to write; by default OUT.svg");
  add_table_options(*app, request.table);
  return run(*app, argc, argv, [&] { train_on_table(request); });
}

const Subcommand train_command("train", "Train a model on a table", train_main);

}  // namespace
}  // namespace gradus::apps
