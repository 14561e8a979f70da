// Gather and scatter-add.
// Arrays of one rank, at least 1. An index outside its dimension is an Error that names `op`.
#pragma once

#include <gradus/lib/core/array.hpp>

namespace gradus::kernel {

/// For dim = 1: out[i][j] = in[i][index[i][j]]. `out` is contiguous, and `index` has its shape.
void gather(const char* op, const Array& out, const Array& in, int64_t dim, const Array& index);

/// For dim = 1: out[i][index[i][j]] += in[i][j], in the order of j. `in` is at least as large as `index`.
void scatter_add(const char* op, const Array& out, const Array& in, int64_t dim, const Array& index);

}  // namespace gradus::kernel
