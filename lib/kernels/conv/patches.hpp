// The patches of images, found through offsets instead of being unrolled into a matrix (im2col).
#pragma once

#include <gradus/lib/kernels/matmul/matrix.hpp>
#include <gradus/lib/kernels/tuning.hpp>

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

/// The output is cut into chunks of a few small images or a few rows of a large one. Each chunk's input is
/// copied once, with its border of zeros, and a patch is then one pixel offset plus each of the tap offsets.
template <class T>
class Patches {
 public:
  /// `rows` rows from `row` on, in each of `images` images from `image` on.
  struct Chunk {
    int64_t image, images, row, rows, pixels;
  };

  /// Of `count` channels from `first` on, in contiguous [N, H, W, C] images. The chunks are sized for
  /// `channels` channels, so that they don't depend on a thread's share.
  Patches(const Array& images, int64_t first, int64_t count, const Taps& down, const Taps& across,
          int64_t channels)
      : input_(images.narrow(3, first, count)),
        pixel_stride_(images.shape()[3]),
        down_(down),
        across_(across) {
    const int64_t wanted = std::clamp(tuning::chunk_elements / channels / down.step / across.step,
                                      tuning::chunk_least_pixels, tuning::chunk_most_pixels);
    const int64_t image_pixels = down.outputs * across.outputs;
    rows_ = ceil_div(down.outputs, ceil_div(image_pixels, wanted));
    images_ = std::clamp<int64_t>(wanted / image_pixels, 1, input_.shape()[0]);
    row_size_ = Shape{across.reach(across.outputs), this->channels()}.numel();
    image_size_ = Shape{down.reach(rows_), row_size_}.numel();
  }

  [[nodiscard]] int64_t channels() const { return input_.shape()[3]; }

  /// Calls `body(chunk, its padded input)` for the output rows [begin, end), counted through all images.
  template <class Body>
  void for_each_chunk(int64_t begin, int64_t end, const Body& body) const {
    const pool::Scratch<T> padded(images_ * image_size_);
    std::fill_n(padded.data(), images_ * image_size_, T{});
    for (const int64_t height = down_.outputs; begin < end;) {
      const int64_t row = begin % height, rows = std::min({rows_, height - row, end - begin});
      const int64_t images = rows == height ? std::min(images_, (end - begin) / height) : 1;
      const Chunk chunk{begin / height, images, row, rows, images * rows * across_.outputs};
      load(chunk, padded.data());
      body(chunk, padded.data());
      begin += images * rows;
    }
  }

  /// The offsets of the largest chunk's pixels, given an array's strides. A smaller chunk's come first.
  [[nodiscard]] pool::Vector<int64_t> offsets(int64_t image_stride, int64_t row_stride,
                                              int64_t col_stride) const {
    pool::Vector<int64_t> result(images_ * rows_ * across_.outputs);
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

 private:
  // The border at the sides stays zero from one chunk to the next.
  void load(const Chunk& chunk, T* buffer) const {
    const int64_t height = input_.shape()[1], width = input_.shape()[2], rows = down_.reach(chunk.rows);
    const int64_t top = chunk.row * down_.step + down_.lowest(), left = across_.lowest();
    const int64_t first_row = std::clamp<int64_t>(-top, 0, rows),
                  end_row = std::clamp(height - top, first_row, rows);
    const int64_t first_col = std::max<int64_t>(-left, 0);
    const int64_t cols = std::min(width - left, across_.reach(across_.outputs)) - first_col;
    const int64_t row_stride = width * pixel_stride_;
    for (int64_t image = 0; image < chunk.images; ++image) {
      T* padded = buffer + image * image_size_;
      std::fill(padded, padded + first_row * row_size_, T{});
      std::fill(padded + end_row * row_size_, padded + rows * row_size_, T{});
      if (cols <= 0 || first_row == end_row) continue;
      T* to = padded + first_row * row_size_ + first_col * channels();
      T* from = input_.data<T>() + ((chunk.image + image) * height + top + first_row) * row_stride +
                (left + first_col) * pixel_stride_;
      if (pixel_stride_ == channels()) {
        copy_matrix<T>({to, end_row - first_row, cols * channels(), row_size_},
                       {from, end_row - first_row, cols * channels(), row_stride});
        continue;
      }
      for (int64_t row = 0; row < end_row - first_row; ++row) {
        copy_matrix<T>({to + row * row_size_, cols, channels()},
                       {from + row * row_stride, cols, channels(), pixel_stride_});
      }
    }
  }

  Array input_;
  int64_t pixel_stride_;  // not the array's, whose stride along a width of 1 may be anything
  Taps down_, across_;
  int64_t images_, rows_, row_size_, image_size_;
};

}  // namespace gradus::kernel
