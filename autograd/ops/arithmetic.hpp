// Arithmetic, comparisons and `where`, with broadcasting.
// Operands broadcast as in NumPy. A plain number takes a real tensor's type; a real number, a real tensor or
// a division promotes integers and booleans; f32 and f64 don't mix.
#pragma once

#include <gradus/autograd/tensor.hpp>

#include <optional>

namespace gradus {

Tensor operator+(const Operand& a, const Operand& b);
Tensor operator-(const Operand& a, const Operand& b);
Tensor operator*(const Operand& a, const Operand& b);
Tensor operator/(const Operand& a, const Operand& b);
Tensor operator-(const Tensor& x);
Tensor pow(const Operand& base, const Operand& exponent);

/// A NaN on either side wins, and a tie shares the gradient.
Tensor minimum(const Operand& a, const Operand& b);
Tensor maximum(const Operand& a, const Operand& b);
/// `std::nullopt` leaves a side open.
Tensor clamp(const Tensor& x, std::optional<Scalar> min, std::optional<Scalar> max = {});

/// Elementwise, giving booleans.
Tensor operator==(const Operand& a, const Operand& b);
Tensor operator!=(const Operand& a, const Operand& b);
Tensor operator<(const Operand& a, const Operand& b);
Tensor operator<=(const Operand& a, const Operand& b);
Tensor operator>(const Operand& a, const Operand& b);
Tensor operator>=(const Operand& a, const Operand& b);
Tensor isnan(const Tensor& x);
Tensor isfinite(const Tensor& x);

/// And, or and not, of booleans.
Tensor operator&(const Tensor& a, const Tensor& b);
Tensor operator|(const Tensor& a, const Tensor& b);
Tensor operator~(const Tensor& x);

Tensor where(const Tensor& condition, const Operand& a, const Operand& b);
Tensor masked_fill(const Tensor& x, const Tensor& mask, Scalar value);

}  // namespace gradus
