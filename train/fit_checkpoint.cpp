// What fit adds to a checkpoint: its history, counts, best weights, and the changes that callbacks made.
#include <gradus/train/fit_checkpoint.hpp>

#include <gradus/autograd/factories.hpp>
#include <gradus/data/fingerprint.hpp>
#include <gradus/lib/file.hpp>
#include <gradus/lib/runtime/system.hpp>
#include <gradus/nn/layers/dropout.hpp>
#include <gradus/nn/layers/normalization.hpp>
#include <gradus/train/sections.hpp>

#include <bit>
#include <filesystem>
#include <unordered_map>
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

/// Replaces by `f(name, value)` each setting that a callback may change and that no state_dict() holds.
template <class F>
void map_settings(nn::Module& model, const F& f) {
  for (const Parameter& p : model.parameters())
    p.requires_grad_(f("requires_grad." + p.name, p.requires_grad() ? 1 : 0) != 0);
  for (const nn::NamedModule& named : model.named_modules()) {
    using enum nn::detail::ChosenMode;
    nn::detail::ModuleState& mode = nn::detail::state_of(*named.module);
    mode.training = f("training." + named.name, mode.training ? 1 : 0) != 0;
    const double code = mode.chosen == none ? -1 : mode.chosen == train ? 1 : 0;
    const double chosen = f("chosen_mode." + named.name, code);
    mode.chosen = chosen < 0 ? none : chosen > 0 ? train : eval;

    if (auto* dropout = dynamic_cast<nn::Dropout*>(named.module))
      dropout->p = f("p." + named.name, dropout->p);
    const auto map_momentum = [&](auto* batch_norm) {
      if (batch_norm == nullptr) return;
      const double momentum = f("momentum." + named.name, batch_norm->options.momentum.value_or(-1));
      batch_norm->options.momentum = momentum < 0 ? std::nullopt : std::optional(momentum);
    };
    map_momentum(dynamic_cast<nn::BatchNorm1d*>(named.module));
    map_momentum(dynamic_cast<nn::BatchNorm2d*>(named.module));
  }
}

/// "I.NAME" says of the optimizer's parameter I which group it is in, and where it is in the model.
StateDict group_members(const nn::Module& model, const optim::Optimizer& optimizer) {
  StateDict saved;
  std::unordered_map<const TensorImpl*, int64_t> in_model;
  for (const Parameter& p : model.parameters()) in_model.emplace(&p.impl(), std::ssize(in_model));
  for (std::size_t i = 0; i < optimizer.parameters().size(); ++i) {
    const Parameter& p = optimizer.parameters()[i];
    const auto group = static_cast<int64_t>(optimizer.group_of(i));
    if (group > 0 && in_model.contains(&p.impl()))
      saved[join(i, '.', p.name)] = tensor({group, in_model[&p.impl()], p.position});
  }
  return saved;
}

/// Adds the groups among those that the optimizer lacks.
void add_groups(const nn::Module& model, optim::Optimizer& optimizer, const StateDict& members) {
  const Parameters in_model = model.parameters();
  std::map<int64_t, Parameters> groups;
  for (std::size_t i = optimizer.parameters().size();; ++i) {
    const StateDict member = section(members, join(i, '.'));
    if (member.empty()) break;
    const auto& [name, numbers] = *member.begin();
    const std::vector<int64_t> place = numbers.to_vector<int64_t>();
    if (place.size() != 3 || place[1] < 0 || place[1] >= std::ssize(in_model))
      fail("the saved optimizer has a parameter '", name, "' that this model lacks");
    // The optimizer's state is saved under the name that it was given. A bare tensor has none, and no role.
    const Parameter& own = in_model[place[1]];
    Parameter& added = groups[place[0]].emplace_back(name.empty() ? Parameter(own, "") : own);
    added.name = name;
    added.position = place[2];
  }
  for (const auto& [group, parameters] : groups) {
    if (std::cmp_equal(group, optimizer.group_count())) optimizer.add_param_group(parameters, "");
  }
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
    : parts_(parts), options_(options), replicas_(replicas) {
  map_settings(*parts.model, [&](const std::string& name, double value) { return unchanged_[name] = value; });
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
  add_section(extra.tensors, "fit.changes.member.", group_members(*parts_.model, *parts_.optimizer));
  map_settings(*parts_.model, [&](const std::string& name, double value) {
    if (!unchanged_.contains(name) || unchanged_.at(name) != value)
      extra.tensors["fit.changes.setting." + name] = optim::saved_number(value);
    return value;
  });
  if (options_.validation != nullptr)
    add_section(extra.tensors, "fit.validation.",
                loader_state(*options_.validation, validation_fingerprint_));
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
    add_groups(*parts_.model, *parts_.optimizer, section(saved, "changes.member."));
    const StateDict settings = section(saved, "changes.setting.");
    map_settings(*parts_.model, [&](const std::string& name, double value) {
      if (!settings.contains(name)) return value;
      unchanged_.erase(name);
      return settings.at(name).item();
    });
    add_newer_groups(tensors, parts_);
    Checkpoint(std::move(tensors)).restore(parts_);
    return state;
  });
}

}  // namespace gradus::train::detail
