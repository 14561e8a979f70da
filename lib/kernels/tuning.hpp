// Block sizes and crossovers of the general kernels. Those that cut a sum also decide its last bits.
#pragma once

#include <algorithm>
#include <cstdint>

namespace gradus::tuning {

using std::int64_t;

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
