// The cost of a product's parts, and the search for the cheapest.
#include <gradus/lib/kernels/matmul/partition.hpp>

#include <gradus/lib/kernels/tuning.hpp>

namespace gradus::kernel {
namespace {

// Rough cycles for the largest part: its arithmetic, and the elements that it must fetch from other cores.
double part_cycles(const Partition& p, const PartitionOptions& options) {
  const auto rows = static_cast<double>(p.rows.longest()), cols = static_cast<double>(p.cols.longest()),
             depth = static_cast<double>(p.depth.longest());
  double fetched = (rows + cols) * depth, waiting = 0;
  // Other ops give each thread consecutive rows of the batch, so the parts that follow them move less.
  if (p.cols.parts > 1) fetched += rows * cols;
  if (p.depth.parts > 1) {
    if (options.sums_over_batch && p.size() == p.depth.parts) fetched /= 2;
    fetched += 2 * rows * cols * depth / p.depth.unit;  // each block's sums are stored, and read again
    waiting = tuning::region_cycles;
  }
  return rows * cols * depth / (tuning::fmas_per_cycle * options.lanes) + fetched * tuning::fetch_cycles +
         waiting;
}

}  // namespace

Partition partition(const Partition& entire, const PartitionOptions& options) {
  Partition best = entire;
  double least = part_cycles(best, options);
  const auto consider = [&](int64_t down, int64_t across, int64_t deep) {
    Partition candidate = entire;
    candidate.rows.parts = std::min(down, entire.rows.units());
    candidate.cols.parts = std::min(across, entire.cols.units());
    candidate.depth.parts = deep;
    const double cycles = part_cycles(candidate, options);
    if (cycles >= least) return;
    least = cycles;
    best = candidate;
  };
  const int64_t deepest = std::min(options.most_parts, entire.depth.units());
  for (int64_t deep = 1;; deep = std::min(2 * deep, deepest)) {
    const int64_t cells = options.most_parts / deep;
    for (int64_t side = 1; side * side <= cells; ++side) {
      consider(cells / side, side, deep);
      consider(side, cells / side, deep);
    }
    if (deep == deepest) return best;
  }
}

}  // namespace gradus::kernel
