// The tuning constants of the threads and the pool.
#pragma once

#include <gradus/lib/runtime/parallel.hpp>

#include <cstddef>

namespace gradus::tuning {

// Cutting work into pieces. Work is in the unit of parallel_work.

/// The least work for one thread. The whole team wakes for any region, so even 0.4 us is worth handing out.
inline constexpr int64_t thread_work = 4096;
/// The least work for a range with a partial sum of its own, which has to be stored and added.
inline constexpr int64_t partial_sum_work = 8192;
/// The least work for each range where a thread has several, and how many it has at most. The further
/// ranges serve only to let a thread that is ahead help one that is behind.
inline constexpr int64_t spare_range_work = 32768, ranges_per_thread = 16;
/// Ranges of this many items begin at a multiple of `range_alignment`, a cache line of floats, so that two
/// threads don't write to one line. Shorter ones would become too uneven.
inline constexpr int64_t aligned_range_items = 256, range_alignment = 16;
/// A thread helps the others if its own share was this much work, or took this many seconds. A piece that
/// changes threads takes its data along, and back the next time, which a shorter wait doesn't repay.
inline constexpr int64_t helping_work = 32 * parallel_work;
inline constexpr double helping_seconds = 60e-6;

// ThreadingPolicy

/// A region with this much work repays waking the workers and moving its data to them.
inline constexpr int64_t long_region_work = 3 * parallel_work;
/// For how many regions after a long one the data is taken to be in the workers' caches still.
inline constexpr int regions_after_long = 32;
/// Seconds of past gains that may be lost again before a pause: several of the scheduler's time slices.
inline constexpr double most_credit = 0.02;
/// Seconds that may be lost after a pause, while the scheduler moves the woken workers to idle cores.
inline constexpr double retry_credit = 0.008;
/// Seconds. At the longest pause, the retries beside a busy process cost under a tenth of the time.
inline constexpr double shortest_pause = 0.025, longest_pause = 0.2;

// The pool

/// Bytes. A larger block costs so much more to fill than to get that keeping it gains little.
inline constexpr std::size_t largest_pooled = std::size_t{256} << 20U;
/// Bytes that a thread keeps in each size of small block: the nodes of a graph of some thousand ops.
inline constexpr std::size_t small_list_bytes = std::size_t{2} << 20U;
/// Bytes too few to be worth giving back, in one thread's cache or in the C library's heap.
inline constexpr std::size_t negligible_bytes = std::size_t{16} << 20U;
/// The pool's clock runs on use: a large block is one tick, and one more for each `bytes_per_tick`, and
/// `small_blocks_per_tick` small ones are a tick too. The period spans several steps of a large model.
inline constexpr int64_t first_sweep_period = 16384, bytes_per_tick = 1 << 20, small_blocks_per_tick = 16;

}  // namespace gradus::tuning
