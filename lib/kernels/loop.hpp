#pragma once

#include <gradus/lib/core/array.hpp>

#include <initializer_list>

namespace gradus::kernel {

/// A formula's settings, such as the bounds of a clamp.
struct Constants {
  double a = 0, b = 0;
};

inline constexpr int max_inputs = 3;
using Inputs = std::initializer_list<const Array*>;

/// Computes `count` consecutive outputs from as many consecutive elements of each input.
using RowKernel = void (*)(int64_t count, void* out, const void* const* in, Constants constants);

/// The loop under every elementwise op. It broadcasts the inputs to `out`, merges dimensions, gathers what is
/// strided into small buffers, and spreads the work (`cost` for each element; see parallel.hpp) over threads.
/// So a kernel only ever sees contiguous rows. `out` may be one of the inputs.
void map_rows(RowKernel kernel, int cost, const Array& out, Inputs inputs, Constants constants = {});

/// Broadcasts and converts.
void copy(const Array& to, const Array& from);
void fill(const Array& to, Scalar value);

}  // namespace gradus::kernel
