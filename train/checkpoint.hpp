// Checkpoints: the state of a training run in one safetensors file.
#pragma once

#include <gradus/autograd/tensor_files.hpp>
#include <gradus/data/loader.hpp>
#include <gradus/nn/module.hpp>
#include <gradus/optim/averaged_weights.hpp>
#include <gradus/optim/schedules/schedule.hpp>

namespace gradus::train {

inline constexpr int checkpoint_version = 1;

/// What a checkpoint is taken from or restored into. Any of them may be left out.
struct Parts {
  nn::Module* model = nullptr;
  optim::Optimizer* optimizer = nullptr;
  optim::Schedule* schedule = nullptr;
  data::DataLoader* loader = nullptr;
  optim::AveragedWeights* averaged_weights = nullptr;
};

/// Writes one safetensors file with the parts, the calling thread's random state, and `extra`, which is the
/// program's own. A save that fails or is killed leaves the previous file intact.
void save_checkpoint(const std::string& path, const Parts& parts, const TensorFile& extra = {});

/// Restores the parts and the random state, so that training goes on with the same bits as if it had never
/// stopped. Returns the `extra` that was saved. After an Error nothing has changed.
TensorFile load_checkpoint(const std::string& path, const Parts& parts);

/// The two halves of load_checkpoint, for a program that must look before it loads, or that passes the
/// checkpoint on to other processes.
class Checkpoint {
 public:
  /// An Error unless the file is a checkpoint of a version that this library reads.
  explicit Checkpoint(const std::string& path);
  explicit Checkpoint(StateDict tensors) : file_{std::move(tensors), {}} {}

  [[nodiscard]] const StateDict& tensors() const { return file_.tensors; }
  [[nodiscard]] TensorFile extra() const;
  void restore(const Parts& parts) const;

 private:
  TensorFile file_;
};

namespace detail {

/// A loader's position, with its data's size and fingerprint, which must be the same on loading.
StateDict loader_state(const data::DataLoader& loader, const Tensor& fingerprint);
data::LoaderPosition saved_position(const data::DataLoader& loader, const StateDict& saved);

/// save_checkpoint, for a caller that has the fingerprint of the loader's data already.
void write_checkpoint(const std::string& path, const Parts& parts, const TensorFile& extra,
                      const Tensor& data_fingerprint);

}  // namespace detail
}  // namespace gradus::train
