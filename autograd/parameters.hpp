// Trained tensors with their names, as models hand them to optimizers.
#pragma once

#include <gradus/autograd/tensor.hpp>

#include <map>
#include <string>

namespace gradus {

/// What a parameter is for. Optimizers such as Muon treat matrices apart.
enum class Role : std::uint8_t {
  other,      ///< Biases, gains, and whatever nobody described.
  matrix,     ///< The weight of a linear, convolutional, recurrent or attention layer.
  embedding,  ///< A table that is looked up.
};

/// A tensor that is trained, with its path in the model ("0.weight"). A bare tensor has no name.
struct Parameter : Tensor {
  Parameter(Tensor tensor, std::string path = {}, Role purpose = Role::other)
      : Tensor(std::move(tensor)), name(std::move(path)), role(purpose) {}

  std::string name;
  Role role;
  int64_t position = -1;      ///< In its model's order, if it came from one.
  bool is_tied_head = false;  ///< An embedding that is also the matrix of the output layer.
};

/// `net.parameters()`, `{w, b}` or a vector of tensors.
struct Parameters : std::vector<Parameter> {
  Parameters() = default;
  Parameters(std::initializer_list<Parameter> list) : vector(list) {}
  Parameters(const std::vector<Tensor>& tensors) : vector(tensors.begin(), tensors.end()) {}
};

/// Each tensor once, under its first name. A matrix that is tied to an embedding counts as that embedding.
Parameters distinct(const Parameters& parameters);

/// Tensors by name: a model's weights, or an optimizer's state.
using StateDict = std::map<std::string, Tensor>;

}  // namespace gradus
