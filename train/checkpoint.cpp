// Writes a checkpoint, and restores all of its parts or none.
#include <gradus/train/checkpoint.hpp>

#include <gradus/data/fingerprint.hpp>
#include <gradus/lib/file.hpp>
#include <gradus/lib/io/text.hpp>
#include <gradus/nn/serialize.hpp>
#include <gradus/train/sections.hpp>

namespace gradus::train {
namespace {

constexpr const char* version_key = "gradus_checkpoint";

/// Calls `f(prefix, part)` for those of the optimizer, the schedule and the average that are there.
template <class F>
void for_each_optim_part(const Parts& parts, const F& f) {
  if (parts.optimizer != nullptr) f("optimizer.", *parts.optimizer);
  if (parts.schedule != nullptr) f("schedule.", *parts.schedule);
  if (parts.averaged_weights != nullptr) f("averaged_weights.", *parts.averaged_weights);
}

StateDict optim_state(const Parts& parts) {
  StateDict state;
  for_each_optim_part(
      parts, [&](const char* prefix, const auto& part) { add_section(state, prefix, part.state_dict()); });
  return state;
}

StateDict required_section(const StateDict& all, const std::string& prefix) {
  StateDict entries = section(all, prefix);
  if (entries.empty()) fail("the checkpoint was saved with no ", prefix.substr(0, prefix.size() - 1));
  return entries;
}

void load_optim_state(const Parts& parts, const StateDict& state) {
  for_each_optim_part(
      parts, [&](const char* prefix, auto& part) { part.load_state_dict(required_section(state, prefix)); });
}

}  // namespace

void save_checkpoint(const std::string& path, const Parts& parts, const TensorFile& extra) {
  detail::write_checkpoint(path, parts, extra,
                           parts.loader != nullptr ? data::fingerprint(*parts.loader) : Tensor());
}

void detail::write_checkpoint(const std::string& path, const Parts& parts, const TensorFile& extra,
                              const Tensor& data_fingerprint) {
  TensorFile file{optim_state(parts), {{version_key, join(checkpoint_version)}}};
  if (parts.model != nullptr) add_section(file.tensors, "model.", parts.model->state_dict());
  if (parts.loader != nullptr)
    add_section(file.tensors, "loader.", state_of(*parts.loader, data_fingerprint));
  add_section(file.tensors, "random.", state_of(default_generator()));
  add_section(file.tensors, "extra.", extra.tensors);
  add_section(file.metadata, "extra.", extra.metadata);
  save_safetensors(file.tensors, path, file.metadata);
}

TensorFile load_checkpoint(const std::string& path, const Parts& parts) {
  const Checkpoint checkpoint(path);
  with_path(path, [&] { checkpoint.restore(parts); });
  return checkpoint.extra();
}

Checkpoint::Checkpoint(const std::string& path) : file_(load_safetensors(path)) {
  const auto version = file_.metadata.find(version_key);
  if (version == file_.metadata.end())
    fail(path, ": not a checkpoint; a file of weights is read by nn::load");
  if (version->second != join(checkpoint_version)) {
    fail(path, ": the checkpoint has format version ", in_quotes(version->second),
         ", and this gradus reads version ", checkpoint_version);
  }
}

TensorFile Checkpoint::extra() const {
  return {section(file_.tensors, "extra."), section(file_.metadata, "extra.")};
}

void Checkpoint::restore(const Parts& parts) const {
  const Generator::State random = saved_random_state(required_section(tensors(), "random."));
  data::LoaderPosition position;
  if (parts.loader != nullptr)
    position = saved_position(*parts.loader, required_section(tensors(), "loader."));

  // Each part loads entirely or not at all, so only the earlier ones need undoing.
  const StateDict before = optim_state(parts);
  try {
    load_optim_state(parts, tensors());
    if (parts.model != nullptr) nn::load_state_dict(*parts.model, section(tensors(), "model."));
  } catch (...) {
    load_optim_state(parts, before);
    throw;
  }
  if (parts.loader != nullptr) parts.loader->set_position(position);
  default_generator().set_state(random);
}

}  // namespace gradus::train
