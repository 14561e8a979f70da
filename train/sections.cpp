// Saves and reads a generator's state and a loader's position.
#include <gradus/train/sections.hpp>

#include <gradus/autograd/factories.hpp>
#include <gradus/data/fingerprint.hpp>
#include <gradus/optim/state.hpp>

namespace gradus::train {
namespace {

// Seeds use all 64 bits, so they are kept as i64 and never pass through a double.
Tensor saved_bits(std::uint64_t bits) { return tensor(static_cast<int64_t>(bits)); }

std::uint64_t read_bits(optim::StateReader& reader, const std::string& name) {
  const Tensor value = reader.tensor(name, {});
  return value.defined() ? value.to_vector<int64_t>()[0] : 0;
}

}  // namespace

StateDict state_of(const Generator& generator) {
  return {{"key", saved_bits(generator.state().key)}, {"drawn", saved_bits(generator.state().drawn)}};
}

Generator::State saved_random_state(const StateDict& saved) {
  optim::StateReader reader("random state", saved);
  const Generator::State state{read_bits(reader, "key"), read_bits(reader, "drawn")};
  reader.finish();
  return state;
}

StateDict state_of(const data::DataLoader& loader, const Tensor& fingerprint) {
  const data::LoaderPosition position = loader.position();
  return {{"seed", saved_bits(position.seed)},
          {"epoch", tensor(position.epoch)},
          {"sample", tensor(position.sample)},
          {"samples", tensor(loader.dataset().size())},
          {"fingerprint", fingerprint}};
}

data::LoaderPosition saved_position(const data::DataLoader& loader, const StateDict& saved) {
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

}  // namespace gradus::train
