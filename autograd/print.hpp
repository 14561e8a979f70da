// Printing tensors.
#pragma once

#include <gradus/autograd/tensor.hpp>

#include <iosfwd>
#include <string>

namespace gradus {

/// The elements in nested brackets, as PyTorch prints them. Past 1000 of them, only the corners are shown.
std::string to_string(const Tensor& x);
std::ostream& operator<<(std::ostream& out, const Tensor& x);

}  // namespace gradus
