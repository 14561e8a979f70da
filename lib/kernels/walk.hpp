// An iterator over several strided arrays at once.
#pragma once

#include <gradus/lib/runtime/parallel.hpp>

#include <array>

namespace gradus::kernel {

/// Steps through N strided arrays of one shape together, in row-major order, a row at a time. Neighbouring
/// dimensions that all the arrays allow are merged, so rows are as long as they can be.
template <std::size_t N>
class Walk {
 public:
  /// One number for each array, in elements.
  using Offsets = std::array<int64_t, N>;

  Walk(const Shape& shape, const std::array<const Strides*, N>& strides) {
    for (int64_t dim = shape.size() - 1; dim >= 0; --dim) {
      if (shape[dim] == 1) continue;
      count_ *= shape[dim];
      Offsets steps;
      bool merges = rank_ > 0;
      for (std::size_t i = 0; i < N; ++i) {
        steps[i] = (*strides[i])[dim];
        merges = merges && steps[i] == steps_[rank_ - 1][i] * sizes_[rank_ - 1];
      }
      if (merges) {
        sizes_[rank_ - 1] *= shape[dim];
      } else {
        sizes_[rank_] = shape[dim];
        steps_[rank_++] = steps;
      }
    }
  }

  [[nodiscard]] int64_t count() const { return count_; }
  [[nodiscard]] int64_t row_length() const { return sizes_[0]; }
  /// From one element of a row to the next.
  [[nodiscard]] const Offsets& steps() const { return steps_[0]; }

  /// Calls `body(offsets, length)` for each run of a row among elements [begin, end).
  template <class Body>
  void rows(int64_t begin, int64_t end, const Body& body) const {
    std::array<int64_t, Shape::max_rank> index{};
    Offsets at{};
    const auto move = [&](int64_t dim, int64_t by) {
      index[dim] += by;
      for (std::size_t i = 0; i < N; ++i) at[i] += by * steps_[dim][i];
    };
    for (int64_t dim = 0, rest = begin; rest > 0; rest /= sizes_[dim++]) move(dim, rest % sizes_[dim]);
    while (begin < end) {
      const int64_t length = std::min(sizes_[0] - index[0], end - begin);
      body(at, length);
      begin += length;
      move(0, -index[0]);
      for (int64_t dim = 1; dim < rank_; ++dim) {
        move(dim, 1);
        if (index[dim] < sizes_[dim]) break;
        move(dim, -sizes_[dim]);
      }
    }
  }

  /// The same for all elements, divided among threads in multiples of `grain`; `work` is that of one element.
  template <class Body>
  void parallel_rows(int64_t work, int64_t grain, const Body& body) const {
    parallel_ranges(ceil_div(count_, grain), work * std::min(grain, count_), [&](int64_t begin, int64_t end) {
      rows(begin * grain, std::min(count_, end * grain), body);
    });
  }

 private:
  // The innermost dimension comes first.
  std::array<int64_t, Shape::max_rank> sizes_{1};
  std::array<Offsets, Shape::max_rank> steps_{};
  int64_t rank_ = 0, count_ = 1;
};

}  // namespace gradus::kernel
