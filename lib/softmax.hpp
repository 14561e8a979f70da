#pragma once

#include <gradus/lib/array.hpp>

// Along the last dimension of contiguous real arrays.
namespace gradus::kernel {

enum class Softmax : std::uint8_t { plain, log };

void softmax(Softmax kind, const Array& y, const Array& x);
/// `dx` may be `dy`.
void softmax_gradient(Softmax kind, const Array& dx, const Array& dy, const Array& y);

}  // namespace gradus::kernel
