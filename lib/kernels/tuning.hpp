// Every block size and threshold of the library. Those that cut a sum also decide its last bits.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace gradus::tuning {

using std::int64_t;

// ---- Threads and the pool

/// Work is counted in cheap vectorized operations on one float, each at most a tenth of a nanosecond. Less
/// than this never pays for a parallel region, and a little more only right after a long one.
constexpr int64_t parallel_work = 65536;

// Cutting work into pieces. Work is in the unit of parallel_work.

/// The least work for one thread. The whole team wakes for any region, so even 0.4 us is worth handing out.
constexpr int64_t thread_work = 4096;
/// The least work for a range with a partial sum of its own, which has to be stored and added.
constexpr int64_t partial_sum_work = 8192;
/// The least work for each range where a thread has several, and how many it has at most. The further
/// ranges serve only to let a thread that is ahead help one that is behind.
constexpr int64_t spare_range_work = 32768, ranges_per_thread = 16;
/// Ranges of this many items begin at a multiple of `range_alignment`, a cache line of floats, so that two
/// threads don't write to one line. Shorter ones would become too uneven.
constexpr int64_t aligned_range_items = 256, range_alignment = 16;
/// A thread helps the others if its own share was this much work, or took this many seconds. A piece that
/// changes threads takes its data along, and back the next time, which a shorter wait doesn't repay.
constexpr int64_t helping_work = 32 * parallel_work;
constexpr double helping_seconds = 60e-6;

// ThreadingPolicy

/// A region with this much work repays waking the workers and moving its data to them.
constexpr int64_t long_region_work = 3 * parallel_work;
/// For how many regions after a long one the data is taken to be in the workers' caches still.
constexpr int regions_after_long = 32;
/// Seconds of past gains that may be lost again before a pause: several of the scheduler's time slices.
constexpr double most_credit = 0.02;
/// Seconds that may be lost after a pause, while the scheduler moves the woken workers to idle cores.
constexpr double retry_credit = 0.008;
/// Seconds. At the longest pause, the retries beside a busy process cost under a tenth of the time.
constexpr double shortest_pause = 0.025, longest_pause = 0.2;

// The pool

/// Bytes. A larger block costs so much more to fill than to get that keeping it gains little.
constexpr std::size_t largest_pooled = std::size_t{256} << 20U;
/// Bytes that a thread keeps in each size of small block: the nodes of a graph of some thousand ops.
constexpr std::size_t small_list_bytes = std::size_t{2} << 20U;
/// Bytes too few to be worth giving back, in one thread's cache or in the C library's heap.
constexpr std::size_t negligible_bytes = std::size_t{16} << 20U;
/// The pool's clock runs on use: a large block is one tick, and one more for each `bytes_per_tick`, and
/// `small_blocks_per_tick` small ones are a tick too. The period spans several steps of a large model.
constexpr int64_t first_sweep_period = 16384, bytes_per_tick = 1 << 20, small_blocks_per_tick = 16;

// ---- Matrix products, measured on Zen 5 (AVX-512) and Zen 3 (AVX2)

/// Rows of the tile (BLIS's MR). Six rows of four vectors leave room in 32 registers for a row of the right
/// factor, and six of two in 16.
constexpr int tile_rows = 6;
/// Terms that the micro-kernel sums in one go (KC): the tile's rows of the left factor then fill a third of
/// the L1 cache. The one constant here that is part of every deep sum's rounding.
constexpr int64_t block_depth = 512;
/// Panels times their depth in a block of the right factor (NC / NR * KC). That is 128 KB with AVX2 and
/// 512 KB with AVX-512: at most half of those processors' L2 cache.
constexpr int64_t block_panel_rows = 2048;
/// Rows of the left factor that are packed at once (MC): 3 MB, a core's share of the L3 cache.
constexpr int64_t block_rows = 1536;

/// Bytes between rows at which they all compete for the same few cache sets.
constexpr int64_t aliasing_stride = 4096;
/// Rows of the left factor that repay packing a right factor that could be read in place, and the same when
/// its rows alias.
constexpr int64_t rows_to_repay_packing = 96, rows_to_repay_packing_aliased = 25;
/// More panels than this repay transposing a column-major left factor; more than one, if its columns alias.
constexpr int64_t unpacked_left_panels = 5;
/// Such a factor stays in the L1 cache as it is with up to this many columns, or bytes between them.
constexpr int64_t unpacked_left_depth = 64, unpacked_left_step = 128;
/// Rows that packing fetches ahead, since the processor doesn't see the next row of a wide matrix coming.
constexpr int64_t packing_prefetch_rows = 16;
/// A plain copy takes short rows in bands of this many, and fetches a band ahead.
constexpr int64_t copy_band_rows = 32;
/// Elements in a row below which a copy gains nothing from vectors, and bytes above which memcpy is quicker,
/// as it aligns its stores.
constexpr int64_t shortest_copied_row = 4, memcpy_row_bytes = 1024;
/// Vector multiply-adds that a core starts in a cycle.
constexpr int64_t fmas_per_cycle = 2;
/// Cycles to transpose one vector of a factor, and one of the result, which is also written out.
constexpr int64_t factor_transpose_cycles = 6, result_transpose_cycles = 8;

/// Multiplications up to which setting up the tile costs more than the arithmetic.
constexpr int64_t tiny_product = 256;
/// A result of at most this many rows or columns would leave most of the tile empty. Dot products take it if
/// they have enough terms to repay their sums across lanes.
constexpr int64_t dots_most_width = 4, dots_least_depth = 16;
/// Terms that dot products and the BLAS sum in one go, which keeps a long sum accurate.
constexpr int64_t long_block_depth = 16384;

/// The least rows, columns and depth for bfloat16. Rounding an element takes about a fifth of a cycle, and
/// each row or column that it meets saves a 64th. These two come from counting instructions, not from timing.
constexpr int64_t bfloat16_least_size = 32;
/// Rows of the left factor that are rounded at once: 96 KB at the usual depth.
constexpr int64_t bfloat16_band_rows = 96;

/// Elements that rounding fetches ahead: a few hundred cycles of its work.
constexpr int64_t rounding_prefetch_elements = 1024;

/// The smallest part of a result that keeps both multipliers busy: eight independent sums.
constexpr int64_t part_rows = 4, part_vectors = 2;
/// Cycles to fetch one element from another core or the L3 cache and pack it, at 8 bytes a cycle.
constexpr double fetch_cycles = 0.5;
/// Cycles that one more parallel region costs: 2 us.
constexpr double region_cycles = 8000;
/// Matrices for each thread from which a batch shares out evenly enough, to an eighth, without cutting them.
constexpr int64_t matrices_to_balance = 8;
/// The work (see parallel.hpp) of setting up one product of a batch.
constexpr int64_t product_call_work = 256;
/// The BLAS packs its factors anew for each part, so a part has this much work (160 cubed), and a product no
/// more parts than a large machine has cores.
constexpr int64_t blas_part_work = 1 << 19, blas_most_parts = 64;

// ---- Convolution and pooling, measured on Zen 3

/// Elements of input in a chunk of patches, which shares the L2 cache with the filters; and the least and
/// most output pixels in one. Fewer would copy more border than image, and more would gain nothing.
constexpr int64_t chunk_elements = 32768, chunk_least_pixels = 48, chunk_most_pixels = 384;
/// Channels that a depthwise convolution takes at once, so that a chunk of its least size stays in cache.
constexpr int64_t depthwise_channels = 256;
/// A weight's gradient is summed in ranges of the batch. Each has at least this many pixels, which makes
/// adding up the ranges 2% of the work; their sums take at most this many elements; and they are no more than
/// a large machine has cores.
constexpr int64_t gradient_range_pixels = 512, gradient_sums_elements = 1 << 20, gradient_most_ranges = 64;
/// Pixels that such a sum takes in one go, which keeps that of a long signal accurate. A chunk of several
/// rows must fit.
constexpr int64_t gradient_terms = 1024;
static_assert(gradient_terms >= 2 * chunk_most_pixels);

/// Winograd's blocks that are multiplied at once, and the input channels times the width of a panel. Together
/// the transformed filters and the sums then fill the L2 cache.
constexpr int64_t winograd_blocks = 96, winograd_filter_elements = 2048;
/// Input channels in one product at least, which keeps the micro-kernel's set-up to a tenth of its time.
constexpr int64_t winograd_least_depth = 64;
/// Blocks that a weight's gradient sums over at once, and the input channels in one piece of it.
constexpr int64_t winograd_gradient_blocks = 128, winograd_gradient_channels = 192;
/// What transforming one element of a filter and of an image costs, in the tile's multiply-adds.
constexpr double winograd_filter_cost = 8, winograd_image_cost = 10;
/// The share of the direct method's estimated cost below which Winograd's is taken.
constexpr double winograd_margin = 0.85;

/// Bytes of each channel of a signal that max pooling holds in the L1 cache, and how many channels.
constexpr int64_t pooling_segment_bytes = 1024, pooling_channels = 16;

// ---- Optimizers

/// Work for each element, as parallel_for counts it, of an optimizer's update and of a moving average: about
/// the number of arrays that each streams through.
constexpr int64_t update_work = 4, blend_work = 2;

/// Elements. All threads share a tensor only if each gets this many: enough to hide the cost of starting a
/// loop.
constexpr int64_t update_min_share = 1024;

/// Elements that could be updated in the time that it takes to start on a tensor. An estimate.
constexpr int64_t update_start_cost = 64;

/// Elements in each partial sum of an optimizer's dot product, about a microsecond's work. It decides the
/// bits.
constexpr int64_t dot_piece = 16384;

// ---- The other kernels

// Elementwise loops.
constexpr int64_t gather_buffer_bytes = 16384;  ///< For each strided operand, so that all stay in cache.
constexpr int64_t transpose_block_cols = 64;    ///< Nearly square, so both sides use their cache lines.
constexpr int64_t in_place_row_bytes = 256;     ///< From here a call for each row beats gathering.
constexpr int64_t in_place_broadcast_row_bytes = 1024;  ///< More, as one gather serves many blocks.

// Sums.
constexpr int64_t row_sum_vectors = 256;       ///< Added as floats, before a double takes over.
constexpr int64_t reduce_row_chunk = 8192;     ///< Elements in a partial result, to keep sums accurate.
constexpr int64_t reduce_column_chunk = 128;   ///< The same in rows, for a reduction down columns.
constexpr int64_t reduce_column_strip = 2048;  ///< Columns at a time, so that their results stay in L1.
constexpr int64_t reduce_least_strip = 16;     ///< Columns: a cache line of floats.
constexpr int64_t reduce_row_band = 16;        ///< Rows read together: few, to read memory in order.
constexpr int64_t layer_norm_band = 8;         ///< Rows in a stage, so that their latencies overlap.
constexpr int64_t layer_norm_rows = 2;  ///< Rows written together. More would collide in L1 at 1024 columns.
constexpr int64_t batch_norm_band = 8;  ///< Rows summed in registers: few, to read memory in order.
constexpr int64_t batch_norm_block = 1024;           ///< Elements of a gradient that are summed while in L1.
constexpr int64_t batch_norm_chunk = 128;            ///< Rows added as floats, before a double takes over.
constexpr int64_t batch_norm_samples = 8;            ///< Of a channel. Their mean is rarely 2 stddev off.
constexpr int64_t column_strip = 1024;               ///< Columns a thread; fewer would share cache lines.
constexpr int64_t softmax_min_columns = 12;          ///< Fewer leave the vectors too empty.
constexpr int64_t softmax_max_column_length = 1024;  ///< Elements that a plain sum adds accurately.

/// The most ranges for a norm's sums over that many rows. Each has partial sums to clear and to add, which 16
/// rows repay.
constexpr int64_t norm_partial_sums(int64_t rows) { return std::clamp<int64_t>(rows / 16, 16, 64); }

// Running sums.
constexpr int64_t scan_lines = 4;  ///< Separate lines that advance together, to hide an addition's latency.
constexpr int64_t scan_vector_lines = 32;  ///< Lines side by side from which a call of the vector loop pays.
constexpr int64_t scan_strided_lines = 256;  ///< At a time if each reads its own cache line, to stay in L1.

// Indexing and sorting.
constexpr int64_t prefetch_row_bytes = 384;   ///< Of an indexed row. The processor follows a longer one.
constexpr int64_t streamed_bytes = 32 << 20;  ///< Gathered rows that no cache holds go straight to memory.
constexpr int64_t scatter_columns = 64;  ///< Side by side for one thread, so that few cache lines are shared.
constexpr int64_t prefetch_rows = 12;    ///< Indexed rows requested ahead, to cover a cache miss.
constexpr int64_t counting_sort_length = 64;  ///< Elements up to which n^2 branch-free comparisons win.
constexpr int64_t insertion_top_k = 32;       ///< The largest k for which topk inserts into a sorted prefix.
constexpr int64_t partial_sort_ratio = 24;    ///< n / k from which a heap beats a radix sort of everything.

// Layers.
constexpr int64_t attention_queries = 64;   ///< In a block, so that its scores stay in cache.
constexpr int64_t short_causal_keys = 128;  ///< Up to here blocks are halved, to skip more keys.
constexpr int64_t attention_pieces = 64;    ///< Heads are cut until there are as many, for as many cores.
constexpr int64_t private_weight_bytes = 1 << 20;  ///< A recurrent weight that fits a thread's own cache.
constexpr int64_t recurrent_packing_rows = 8;      ///< Steps times sequences from which packing pays.
constexpr int64_t pad_block_elements = 65536;      ///< At a time, so that margins are filled from cache.

}  // namespace gradus::tuning
