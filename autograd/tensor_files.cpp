// Tensors to and from the arrays of lib/io's readers and writers.
#include <gradus/autograd/tensor_files.hpp>

#include <gradus/lib/io/npy.hpp>
#include <gradus/lib/io/text.hpp>

namespace gradus {

TensorFile load_safetensors(const std::string& path) {
  auto [arrays, metadata] = read_safetensors(path);
  TensorFile file{.tensors = {}, .metadata = std::move(metadata)};
  for (auto& [name, array] : arrays) file.tensors.emplace(name, std::move(array));
  return file;
}

Tensor load_npy(const std::string& path) { return Tensor(read_npy(path)); }

void save_safetensors(const StateDict& tensors, const std::string& path, const Metadata& metadata) {
  ArrayFile file{.arrays = {}, .metadata = metadata};
  for (const auto& [name, tensor] : tensors) {
    if (!tensor.defined()) fail("cannot write ", path, ": tensor ", in_quotes(name), " is undefined");
    file.arrays.emplace(name, tensor.array());
  }
  write_safetensors(path, file);
}

void save_npy(const Tensor& tensor, const std::string& path) { write_npy(path, tensor.array()); }

}  // namespace gradus
