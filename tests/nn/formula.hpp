#pragma once

#include <gradus/gradus.hpp>
#include <gradus/tests/support/tensors.hpp>

// The numbers of tests/fixtures/formula.py.
namespace gradus::test {

/// Values in [-1, 1) that depend on the name and the position alone.
inline Tensor noise(const std::string& name, const Shape& shape, DType dtype = DType::f64) {
  std::uint64_t low = 1, high = 0;  // Adler-32
  for (const unsigned char c : name) {
    low = (low + c) % 65521;
    high = (high + low) % 65521;
  }
  const Tensor result = empty(shape, DType::f64);
  auto* values = result.mutable_array().data<double>();
  for (int64_t i = 0, count = result.numel(); i < count; ++i) {
    std::uint64_t z = i + (high << 48U) + (low << 32U);
    z = (z ^ (z >> 29U)) * 0x9E3779B97F4A7C15;
    z = (z ^ (z >> 29U)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 29U)) * 0x94D049BB133111EB;
    values[i] = static_cast<double>(z >> 40U) * 0x1p-23 - 1;
  }
  return result.to(dtype);
}

inline Tensor noise_indices(const std::string& name, const Shape& shape, int64_t count) {
  return ((noise(name, shape) + 1) / 2 * count).to(DType::i64);
}

inline void fill_state(const nn::Module& module) {
  for (const auto& [name, tensor] : module.state_dict()) {
    if (!is_real(tensor.dtype())) continue;
    const Tensor values = noise(name, tensor.shape());
    const bool around_one = name.ends_with("weight") || name.ends_with("var");
    tensor.copy_(tensor.dim() >= 2 ? values / std::sqrt(std::max<double>(1, tensor.shape().erased(0).numel()))
                                   : values / 4 + (around_one ? 1 : 0));
  }
}

}  // namespace gradus::test
