#pragma once

#include <gradus/lib/kernels/loop.hpp>

namespace gradus::kernel {

/// T, or a byte in place of a bool: compilers don't vectorize loops over bools.
template <class T>
using Plain = std::conditional_t<std::same_as<T, bool>, std::uint8_t, T>;

RowKernel conversion(DType to, DType from);

}  // namespace gradus::kernel
