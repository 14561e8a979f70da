// Products that are too small or too thin for the tile. They pack nothing, and run on the calling thread.
#pragma once

#include <gradus/lib/kernels/matmul/tile.hpp>

namespace gradus::kernel {

/// c = a b, for a `b` with dense rows, or with none.
template <class T>
void multiply_tiny(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b, const Epilogue<T>& epilogue);

/// c = a b by dot products. `a` has dense rows and `b` dense columns.
template <class T>
void multiply_by_dots(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b,
                      const Epilogue<T>& epilogue);

}  // namespace gradus::kernel
