// The constants that tune the optimizers' speed.
#pragma once

#include <cstdint>

namespace gradus::tuning {

/// Work for each element, as parallel_for counts it, of an optimizer's update and of a moving average: about
/// the number of arrays that each streams through.
inline constexpr std::int64_t update_work = 4, blend_work = 2;

/// Elements. All threads share a tensor only if each gets this many: enough to hide the cost of starting a
/// loop.
inline constexpr std::int64_t update_min_share = 1024;

/// Elements that could be updated in the time that it takes to start on a tensor. An estimate.
inline constexpr std::int64_t update_start_cost = 64;

/// Elements in each partial sum of an optimizer's dot product, about a microsecond's work. It decides the
/// bits.
inline constexpr std::int64_t dot_piece = 16384;

}  // namespace gradus::tuning
