// Saving and loading a model's weights.
#pragma once

#include <gradus/nn/module.hpp>

namespace gradus::nn {

struct LoadOptions {
  /// If false, missing and unexpected names are returned instead of refused. A wrong shape is always an
  /// Error: erase that tensor from the StateDict to leave it out.
  bool strict = true;
};

struct LoadResult {
  std::vector<std::string> missing_keys;     ///< The model has them; they keep their values.
  std::vector<std::string> unexpected_keys;  ///< The model has no place for them.
};

/// Copies tensors into the model, converted to its types. Each parameter stays the same tensor, so optimizers
/// stay valid. Tied weights need only one of their names. An Error lists all that doesn't fit, and leaves the
/// model as it was.
LoadResult load_state_dict(Module& module, const StateDict& state, LoadOptions options = {});

/// The same from a safetensors file, ours or PyTorch's.
LoadResult load(Module& module, const std::string& path, LoadOptions options = {});

/// Writes a safetensors file with PyTorch's names and shapes. Tied weights are stored once.
void save(const Module& module, const std::string& path);

}  // namespace gradus::nn
