#pragma once

#include <gradus/lib/kernels/matmul/matrix.hpp>

#include <algorithm>

namespace gradus::kernel {

/// Along one axis, tap t of output i reads the input at `i * step + first + t * spacing`, or zero outside it.
struct Taps {
  int64_t outputs, step, first, spacing, count;

  [[nodiscard]] int64_t lowest() const { return first + std::min<int64_t>(0, (count - 1) * spacing); }
  /// How many input places `n` consecutive outputs reach.
  [[nodiscard]] int64_t reach(int64_t n) const {
    return (n - 1) * step + (count - 1) * std::abs(spacing) + 1;
  }
};

/// Finds the patches of [N, H, W, C] images without unrolling them. The output is cut into chunks of a few
/// small images or a few rows of a large one; each chunk's input is copied once, with its border of zeros,
/// and a patch is then one pixel offset plus each of the tap offsets.
template <class T>
class Patches {
 public:
  struct Chunk {
    int64_t image, images, row, rows, pixels;
  };

  Patches(const Array& input, const Taps& down, const Taps& across)
      : input_(input), down_(down), across_(across) {
    constexpr int64_t wanted_pixels = 384;
    const int64_t bands = ceil_div(down.outputs * across.outputs, wanted_pixels);
    rows_ = ceil_div(down.outputs, bands);
    bands_ = ceil_div(down.outputs, rows_);
    const int64_t batch = input.shape()[0], fitting = wanted_pixels / (down.outputs * across.outputs);
    images_ = std::clamp<int64_t>(fitting, 1, ceil_div(batch, 2));
    row_size_ = Shape{across.reach(across.outputs), channels()}.numel();
    image_size_ = Shape{down.reach(rows_), row_size_}.numel();
  }

  [[nodiscard]] int64_t channels() const { return input_.shape()[3]; }
  [[nodiscard]] int64_t chunks() const { return ceil_div(input_.shape()[0], images_) * bands_; }
  [[nodiscard]] int64_t most_pixels() const { return images_ * rows_ * across_.outputs; }
  [[nodiscard]] int64_t buffer_size() const { return images_ * image_size_; }

  [[nodiscard]] Chunk chunk(int64_t index) const {
    const int64_t image = index / bands_ * images_, row = index % bands_ * rows_;
    const int64_t images = std::min(images_, input_.shape()[0] - image),
                  rows = std::min(rows_, down_.outputs - row);
    return {image, images, row, rows, images * rows * across_.outputs};
  }

  /// The offsets of the largest chunk's pixels, given an array's strides. A smaller chunk's come first.
  [[nodiscard]] pool::Vector<int64_t> offsets(int64_t image_stride, int64_t row_stride,
                                              int64_t col_stride) const {
    pool::Vector<int64_t> result(most_pixels());
    for (int64_t image = 0, i = 0; image < images_; ++image) {
      for (int64_t row = 0; row < rows_; ++row) {
        for (int64_t col = 0; col < across_.outputs; ++col) {
          result[i++] = image * image_stride + row * row_stride + col * col_stride;
        }
      }
    }
    return result;
  }

  [[nodiscard]] pool::Vector<int64_t> pixel_offsets() const {
    return offsets(image_size_, down_.step * row_size_, across_.step * channels());
  }

  [[nodiscard]] pool::Vector<int64_t> tap_offsets() const {
    pool::Vector<int64_t> result(down_.count * across_.count);
    for (int64_t i = 0; i < std::ssize(result); ++i) {
      result[i] = (down_.first + i / across_.count * down_.spacing - down_.lowest()) * row_size_ +
                  (across_.first + i % across_.count * across_.spacing - across_.lowest()) * channels();
    }
    return result;
  }

  /// Copies a chunk's input into `buffer`, which was all zeros before its first use.
  void load(const Chunk& chunk, T* buffer) const {
    const int64_t height = input_.shape()[1], width = input_.shape()[2], rows = down_.reach(chunk.rows);
    const int64_t top = chunk.row * down_.step + down_.lowest(), left = across_.lowest();
    const int64_t first_row = std::clamp<int64_t>(-top, 0, rows),
                  end_row = std::clamp(height - top, first_row, rows);
    const int64_t first_col = std::max<int64_t>(-left, 0);
    const int64_t cols = std::min(width - left, across_.reach(across_.outputs)) - first_col;
    for (int64_t image = 0; image < chunk.images; ++image) {
      T* padded = buffer + image * image_size_;
      if (bands_ > 1) {  // another band may have left pixels where this one has its border
        std::fill(padded, padded + first_row * row_size_, T{});
        std::fill(padded + end_row * row_size_, padded + rows * row_size_, T{});
      }
      if (cols <= 0 || first_row == end_row) continue;
      const int64_t corner = ((chunk.image + image) * height + top + first_row) * width + left + first_col;
      copy_matrix<T>({padded + first_row * row_size_ + first_col * channels(), end_row - first_row,
                      cols * channels(), row_size_},
                     {input_.data<T>() + corner * channels(), end_row - first_row, cols * channels(),
                      width * channels()});
    }
  }

 private:
  const Array& input_;
  Taps down_, across_;
  int64_t images_, rows_, bands_, row_size_, image_size_;
};

}  // namespace gradus::kernel
