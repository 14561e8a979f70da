// The elementwise loop, copy and fill.
#pragma once

#include <gradus/lib/core/array.hpp>

#include <initializer_list>

namespace gradus::kernel {

/// A formula's settings, such as the bounds of a clamp.
struct Constants {
  double a = 0, b = 0;
};

/// T, or a byte in place of a bool: compilers don't vectorize loops over bools.
template <class T>
using Plain = std::conditional_t<std::same_as<T, bool>, std::uint8_t, T>;

inline constexpr int max_inputs = 3;
using Inputs = std::initializer_list<const Array*>;

/// Whether both arrays have their elements in the same order in memory, with no gaps. `b` broadcasts to `a`.
inline bool same_flat_layout(const Array& a, const Array& b) {
  if (a.is_contiguous()) return b.is_contiguous() && b.numel() == a.numel();
  return b.shape() == a.shape() && b.strides() == a.strides() && a.is_dense();
}

/// Computes `count` consecutive outputs from as many consecutive elements of each input.
using RowKernel = void (*)(int64_t count, void* out, const void* const* in, Constants constants);

/// The loop under every elementwise op. It broadcasts the inputs to `out`, merges dimensions, gathers what is
/// strided into small buffers, and divides the work (`cost` for each element; see parallel.hpp) among
/// threads. So a kernel only ever sees contiguous rows. `out` may be one of the inputs.
void map_rows(RowKernel kernel, int cost, const Array& out, Inputs inputs, Constants constants = {});

/// Broadcasts and converts.
void copy(const Array& to, const Array& from);
void fill(const Array& to, Scalar value);

}  // namespace gradus::kernel
