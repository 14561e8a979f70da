// Saving and loading tensors as safetensors and .npy files.
#pragma once

#include <gradus/autograd/parameters.hpp>
#include <gradus/lib/io/safetensors.hpp>

namespace gradus {

struct TensorFile {
  StateDict tensors;
  Metadata metadata;
};

/// Half-precision reals (F16, BF16) are loaded as f32, and integers of every width as i64.
TensorFile load_safetensors(const std::string& path);
Tensor load_npy(const std::string& path);

/// A save that fails or is killed leaves the previous file whole.
void save_safetensors(const StateDict& tensors, const std::string& path, const Metadata& metadata = {});
void save_npy(const Tensor& tensor, const std::string& path);

}  // namespace gradus
