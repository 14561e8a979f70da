// Writes a checkpoint, and restores all of its parts or none.
#include <gradus/train/checkpoint.hpp>

#include <gradus/autograd/factories.hpp>
#include <gradus/data/fingerprint.hpp>
#include <gradus/lib/core/random.hpp>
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

// Seeds use all 64 bits, so they are kept as i64 and never pass through a double.
Tensor saved_bits(std::uint64_t bits) { return tensor(static_cast<int64_t>(bits)); }

std::uint64_t read_bits(optim::StateReader& reader, const std::string& name) {
  const Tensor value = reader.tensor(name, {});
  return value.defined() ? value.to_vector<int64_t>()[0] : 0;
}

StateDict random_state(const Generator& generator) {
  return {{"key", saved_bits(generator.state().key)}, {"drawn", saved_bits(generator.state().drawn)}};
}

Generator::State saved_random_state(const StateDict& saved) {
  optim::StateReader reader("random state", saved);
  const Generator::State state{read_bits(reader, "key"), read_bits(reader, "drawn")};
  reader.finish();
  return state;
}

}  // namespace

StateDict detail::loader_state(const data::DataLoader& loader, const Tensor& fingerprint) {
  const data::LoaderPosition position = loader.position();
  return {{"seed", saved_bits(position.seed)},
          {"epoch", tensor(position.epoch)},
          {"sample", tensor(position.sample)},
          {"samples", tensor(loader.dataset().size())},
          {"fingerprint", fingerprint}};
}

data::LoaderPosition detail::saved_position(const data::DataLoader& loader, const StateDict& saved) {
  optim::StateReader reader("DataLoader", saved);
  const data::LoaderPosition position{read_bits(reader, "seed"), reader.count("epoch"),
                                      reader.count("sample")};
  const int64_t samples = reader.count("samples");
  const Tensor fingerprint = saved.contains("fingerprint") ? reader.tensor("fingerprint", {2, 2}) : Tensor();
  reader.finish();
  if (samples != loader.dataset().size() || position.sample > samples) {
    fail("DataLoader: the position is sample ", position.sample, " of ", samples, ", but this data set has ",
         loader.dataset().size());
  }
  if (fingerprint.defined() && data::differs(loader, fingerprint)) {
    fail(
        "DataLoader: the checkpoint was saved with other data; to start a new run from its weights, "
        "call load_checkpoint with the model alone");
  }
  return position;
}

void save_checkpoint(const std::string& path, const Parts& parts, const TensorFile& extra) {
  detail::write_checkpoint(path, parts, extra,
                           parts.loader != nullptr ? data::fingerprint(*parts.loader) : Tensor());
}

void detail::write_checkpoint(const std::string& path, const Parts& parts, const TensorFile& extra,
                              const Tensor& data_fingerprint) {
  TensorFile file{optim_state(parts), {{version_key, join(checkpoint_version)}}};
  if (parts.model != nullptr) add_section(file.tensors, "model.", parts.model->state_dict());
  if (parts.loader != nullptr)
    add_section(file.tensors, "loader.", loader_state(*parts.loader, data_fingerprint));
  add_section(file.tensors, "random.", random_state(default_generator()));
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
    position = detail::saved_position(*parts.loader, required_section(tensors(), "loader."));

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
