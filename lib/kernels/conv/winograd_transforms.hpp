// The transforms into and out of Winograd's domain, vectorized across channels. They run on the calling
// thread.
#pragma once

#include <gradus/lib/kernels/conv/winograd.hpp>

namespace gradus::kernel::winograd {

/// One matrix for each of the (m + 2)^2 numbers, with rows of full vectors.
struct Planes {
  float* data;
  int64_t rows, cols, row_stride, plane_stride;

  [[nodiscard]] Matrix<float> operator[](int64_t plane) const {
    return {data + plane * plane_stride, rows, cols, row_stride};
  }
  [[nodiscard]] Planes row_range(int64_t first, int64_t count) const {
    return {data + first * row_stride, count, cols, row_stride, plane_stride};
  }
};

/// The blocks of some images, numbered in row-major order through the batch.
struct Blocks {
  int64_t side, down, across;
};

/// Some pixels for each block: those from (row, col) * side - padding on, in the channels from `channel` on.
struct BlockPixels {
  const Array& images;
  Blocks blocks;
  int64_t first_block;
  Size2 padding = 0;
  int64_t channel = 0;
};

struct Transforms {
  /// A row of the planes is a block.
  void (*input)(const Planes& to, const BlockPixels& from);
  void (*output)(const BlockPixels& to, const Planes& from, const float* bias, bool relu);
  void (*output_gradient)(const Planes& to, const BlockPixels& from);
  /// A row of the planes is an input channel, which has nine rows in the matrix. `flip` reverses those.
  void (*filters)(const Planes& to, const Matrix<float>& from, bool flip);
  void (*filter_gradient)(const Matrix<float>& to, const Planes& from, bool accumulate);
};

Transforms transforms_for(int64_t side);

}  // namespace gradus::kernel::winograd
