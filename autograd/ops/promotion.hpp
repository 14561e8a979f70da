// Type promotion of two operands.
#pragma once

#include <gradus/autograd/factories.hpp>

namespace gradus::ops {

/// The type that two operands are brought to: the higher of boolean, integer and real, where a tensor's real
/// type comes before a number's.
inline DType common_dtype(const char* op, const Operand& a, const Operand& b) {
  const auto dtype = [](const Operand& x) {
    return x.tensor() != nullptr ? x.tensor()->dtype() : x.number().dtype();
  };
  const DType first = dtype(a), second = dtype(b);
  if (first == second) return first;
  if (is_real(first) && is_real(second)) {
    if (a.tensor() != nullptr && b.tensor() != nullptr) {
      fail(op, ": got both ", first, " and ", second, "; convert one with .to()");
    }
    return DType::f64;
  }
  return is_real(first) ? first : is_real(second) ? second : DType::i64;
}

inline Tensor as_tensor(const Operand& x, DType dtype) {
  return x.tensor() != nullptr ? x.tensor()->to(dtype) : full({}, x.number(), dtype);
}

}  // namespace gradus::ops
