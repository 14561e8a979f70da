// How a product is shared out among threads.
#pragma once

#include <gradus/lib/core/shape.hpp>

#include <algorithm>

namespace gradus::kernel {

/// A product's rows, its columns or the terms of its sums, which may be cut only at multiples of `unit`.
struct Axis {
  int64_t size = 1, unit = 1, parts = 1;

  [[nodiscard]] int64_t units() const { return ceil_div(size, unit); }
  [[nodiscard]] int64_t start(int64_t part) const { return std::min(size, units() * part / parts * unit); }
  [[nodiscard]] int64_t length(int64_t part) const { return start(part + 1) - start(part); }
  [[nodiscard]] int64_t longest() const { return std::min(size, ceil_div(units(), parts) * unit); }
};

struct Partition {
  Axis rows, cols, depth;

  [[nodiscard]] int64_t size() const { return rows.parts * cols.parts * depth.parts; }
};

struct PartitionOptions {
  int64_t most_parts = 1;
  int64_t lanes = 1;             ///< Of a vector.
  bool sums_over_batch = false;  ///< As a weight's gradient does.
};

/// Cuts `entire` into the grid whose slowest part should be quickest. That makes parts even and nearly
/// square, and cuts the depth only where the result is too small to go round.
Partition partition(const Partition& entire, const PartitionOptions& options);

}  // namespace gradus::kernel
